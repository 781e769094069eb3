"""Training only the rows of a word embedding table that a corpus uses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.encoders.tokens import Tokens
from dissensus.encoders.torch.backbone import Backbone


class _RestrictedEmbedding(nn.Module):
    """A trainable copy of the rows of `table` for the sorted `token_ids`."""

    token_ids: Tensor

    def __init__(self, table: nn.Embedding, token_ids: Tensor) -> None:
        super().__init__()
        self.register_buffer("token_ids", token_ids, persistent=False)
        self.weight = nn.Parameter(table.weight.detach()[token_ids])
        used_ids = token_ids.tolist()
        self.padding_index = (
            used_ids.index(table.padding_idx) if table.padding_idx in used_ids else None
        )

    def forward(self, ids: Tensor) -> Tensor:
        rows = torch.searchsorted(self.token_ids, ids)
        return nn.functional.embedding(rows, self.weight, self.padding_index)


@contextmanager
def restrict_vocabulary(network: nn.Module, sequences: Iterable[Tokens]) -> Iterator[None]:
    """Within the block, `network` embeds only the tokens of `sequences`, and the padding id 0.

    The table is most of a multilingual encoder's parameters, and a dense optimizer updates every
    row at every step. Rows without a gradient would change only by weight decay, which they skip.
    """
    backbone = next((module for module in network.modules() if isinstance(module, Backbone)), None)
    table = backbone.model.get_input_embeddings() if backbone else None
    # A subclass may scale its output, and an encoder-decoder model shares its table.
    names = [
        name for name, module in network.named_modules(remove_duplicate=False) if module is table
    ]
    if type(table) is not nn.Embedding or not table.weight.requires_grad or len(names) != 1:
        yield
        return
    token_ids = torch.from_numpy(
        np.unique(np.concatenate([[0], *(tokens.ids for tokens in sequences)]))
    )
    restricted = _RestrictedEmbedding(table, token_ids)
    network.set_submodule(names[0], restricted)
    try:
        yield
    finally:
        with torch.no_grad():
            table.weight[token_ids] = restricted.weight.to(table.weight.device)
        network.set_submodule(names[0], table)

"""Inference on a PyTorch device, in padded batches with a limit on their token count."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import EncoderError
from dissensus.core.progress import log_info
from dissensus.encoders.torch.bert import BertNetwork
from dissensus.encoders.torch.networks import Network
from dissensus.encoders.windows import Windows

_CUDA_BATCH_TOKENS, _OTHER_BATCH_TOKENS = 65_536, 8192
# cuDNN's kernel is omitted, because it is compiled again for each batch shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Limits device memory to one batch. It also guards `sdpa_kernel`, whose settings are global.
_DEVICE_LOCK = threading.Lock()


def _is_out_of_memory(error: RuntimeError) -> bool:
    # MPS and cuBLAS do not raise `torch.OutOfMemoryError`.
    return any(text in str(error) for text in ("out of memory", "ALLOC_FAILED"))


class BatchRunner:
    """Runs a network on windows, from any thread.

    Attributes:
        network: The module, on `device`.
        device: The device.
        use_float16: Whether to compute in half precision. An overflow sets it to False.
        max_batch_tokens: The most tokens in a batch, with padding. Lack of memory halves it.
    """

    def __init__(
        self, network: BertNetwork | Network, device: torch.device, use_float16: bool
    ) -> None:
        self.network, self.device = network.eval(), device
        self.max_batch_tokens = _CUDA_BATCH_TOKENS if device.type == "cuda" else _OTHER_BATCH_TOKENS
        self._padding_id, self._pooled_token_id = 0, None
        if not isinstance(network, BertNetwork):
            config = network.backbone.model.config
            self._padding_id = getattr(config, "pad_token_id", None) or 0
            self._pooled_token_id = config.eos_token_id if config.is_encoder_decoder else None
        self._set_precision(use_float16)
        try:
            network.to(device)
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            raise self._build_memory_error() from error

    def _build_memory_error(self) -> EncoderError:
        return EncoderError(
            f"{self.device} has too little free memory for this encoder.\nUse --device cpu."
        )

    def _set_precision(self, use_float16: bool) -> None:
        self.use_float16 = use_float16
        # Other architectures use autocast, as they have buffers that need float32.
        if isinstance(self.network, BertNetwork):
            self.network.to(torch.float16 if use_float16 else torch.float32)

    def _group_windows(self, windows: Windows) -> list[Ints]:
        """Return the groups of windows that may share a batch, each sorted by descending length."""
        order = np.argsort(-np.diff(windows.offsets), kind="stable")
        if self._pooled_token_id is None:
            return [order]
        # BART's classifier requires the same number of `</s>` tokens in each row of a batch.
        is_pooled = windows.ids == self._pooled_token_id
        counts = np.add.reduceat(is_pooled, windows.offsets[:-1], dtype=np.int64)[order]
        return [order[counts == count] for count in np.unique(counts)]

    def fill_outputs(
        self, windows: Windows, layers: Sequence[int], features: Floats, states: Floats
    ) -> None:
        """Write a row of `features` per window, and with `layers`, of `states` per token."""
        lengths = np.diff(windows.offsets)
        for remaining in self._group_windows(windows):
            while len(remaining):
                positions = np.arange(lengths[remaining[0]])
                rows = remaining[: max(self.max_batch_tokens // len(positions), 1)]
                mask = positions < lengths[rows, None]
                tokens = (windows.offsets[rows, None] + positions)[mask]
                inputs = np.zeros((3, *mask.shape), np.int64)
                inputs[0], inputs[2] = self._padding_id, mask
                inputs[0][mask], inputs[1][mask] = windows.ids[tokens], windows.segments[tokens]
                if outputs := self._try_batch(torch.from_numpy(inputs), layers):
                    features[rows], remaining = outputs[0], remaining[len(rows) :]
                    if layers:
                        states[tokens] = outputs[1]

    def _try_batch(self, inputs: Tensor, layers: Sequence[int]) -> list[Floats] | None:
        """Return the outputs, or None after changing the batch size or precision for a retry."""
        _, row_count, length = inputs.shape
        with _DEVICE_LOCK:
            try:
                outputs = self._run_network(inputs, layers)
                if self.use_float16 and not all(tensor.isfinite().all() for tensor in outputs):
                    log_info("This encoder overflows in float16. Continuing in float32.")
                    self._set_precision(use_float16=False)
                    return None
                return [tensor.cpu().numpy() for tensor in outputs]
            except RuntimeError as error:
                if not _is_out_of_memory(error):
                    raise
                if row_count == 1:
                    raise self._build_memory_error() from error
                self.max_batch_tokens = min(self.max_batch_tokens, row_count * length // 2)
                return None

    @torch.inference_mode()
    def _run_network(self, inputs: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """Return the features, and if there are `layers`, the states of the unpadded tokens."""
        ids, segments, mask = inputs.to(self.device)
        with sdpa_kernel(_ATTENTION_BACKENDS):
            if isinstance(self.network, BertNetwork):
                features, states = self.network(ids, segments, mask, layers)
                return (
                    [features, torch.cat(states, dim=2)[mask.bool()].float()]
                    if layers
                    else [features]
                )
            with torch.autocast(self.device.type, torch.float16, enabled=self.use_float16):
                return [self.network(ids, segments, mask).float()]

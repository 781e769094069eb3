"""The GPU runtime: a saved encoder, rebuilt as a PyTorch module."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dissensus.core.arrays import Floats
from dissensus.core.errors import EncoderError
from dissensus.encoders.bert_graph import read_tensors
from dissensus.encoders.protocol import Encoder
from dissensus.encoders.runtime import OnnxEncoder
from dissensus.encoders.torch.batch_runner import BatchRunner
from dissensus.encoders.torch.bert import BertNetwork
from dissensus.encoders.torch.devices import choose_device, has_float16
from dissensus.encoders.torch.int8 import prepare_for_int8
from dissensus.encoders.torch.networks import Network, build_network
from dissensus.encoders.torch.validation import PROBE_TEXTS, matches_expected_features
from dissensus.encoders.torch.weight_map import OnnxWeightMap
from dissensus.encoders.windows import Windows

# While one task's thread has the GPU, the other threads tokenize.
_TEXTS_PER_TASK = 4096


def _rebuild_network(encoder: OnnxEncoder) -> BertNetwork | Network:
    if encoder.hidden_size:
        return BertNetwork(read_tensors(encoder.graph), encoder.settings)
    weight_map = OnnxWeightMap(encoder.graph)
    network = build_network(weight_map.architecture_config, encoder.tokenizer)
    prepare_for_int8(network)
    weight_map.load_weights(network)
    network.backbone.enable_fused_attention()
    return network


@dataclass(frozen=True, eq=False, repr=False)
class TorchEncoder(OnnxEncoder):
    """Has the graph's int8 weights. Activations are not quantized, so windows can be batched."""

    runner: BatchRunner

    @classmethod
    def from_encoder(cls, encoder: Encoder, device: str) -> TorchEncoder:
        """Rebuild `encoder` on `device`, and check it against the CPU runtime."""
        torch_device = choose_device(device)
        source = OnnxEncoder(encoder.graph, encoder.tokenizer_json)
        runner = BatchRunner(_rebuild_network(source), torch_device, has_float16(torch_device))
        rebuilt = cls(source.graph, source.tokenizer_json, runner)
        actual, expected = (runtime.encode(PROBE_TEXTS).features for runtime in (rebuilt, source))
        if not matches_expected_features(actual, expected, "int8"):
            raise EncoderError(
                f"On {device}, this encoder does not agree with the CPU.\nUse --device cpu."
            )
        return rebuilt

    @cached_property
    def digest(self) -> str:
        return f"{super().digest}-{self.runner.device.type}"

    @property
    def is_batched(self) -> bool:
        return True

    def _choose_task_size(self, text_count: int) -> int:
        return _TEXTS_PER_TASK

    def _run_windows(self, windows: Windows, layers: Sequence[int]) -> tuple[Floats, Floats]:
        features, states = self._allocate_outputs(windows, layers)
        self.runner.fill_outputs(windows, layers, features, states)
        return features, states

"""The CPU runtime: an `Encoder` on ONNX Runtime, without PyTorch."""

import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.parallel import count_available_threads, map_in_threads
from dissensus.core.progress import track_progress
from dissensus.encoders.memo import get_active_memo
from dissensus.encoders.protocol import EncodedTexts, TokenProjection, TokenStates
from dissensus.encoders.settings import SETTINGS_KEY, GraphSettings
from dissensus.encoders.tokens import TextInput, TextTokenizer
from dissensus.encoders.windows import Windows, pool_windows, tokenize_windows

_MIN_TASKS_PER_CORE = 8
_MAX_TEXTS_PER_TASK = 64
# Without it, each thread that first uses an encoder would create a tokenizer and a session.
_INITIALIZATION_LOCK = threading.RLock()


@dataclass(frozen=True, eq=False, repr=False)
class OnnxEncoder:
    """The `Encoder` that models save and load. The protocol documents its public members.

    Each window is run alone, on one thread per core. Dynamic int8 quantization has one scale per
    input tensor, so batching would make a text's result depend on the other texts.
    """

    graph: bytes
    tokenizer_json: bytes

    @classmethod
    def read(cls, directory: Path) -> OnnxEncoder:
        """Load the files that `write_files` saved in `directory`."""
        return cls(*((directory / name).read_bytes() for name in ("model.onnx", "tokenizer.json")))

    def write_files(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "model.onnx").write_bytes(self.graph)
        (directory / "tokenizer.json").write_bytes(self.tokenizer_json)

    def __reduce__(self) -> tuple[type[OnnxEncoder], tuple[bytes, bytes]]:
        return OnnxEncoder, (self.graph, self.tokenizer_json)

    @cached_property
    def digest(self) -> str:
        parts = self.graph, self.tokenizer_json
        return "".join(hashlib.sha256(part).hexdigest() for part in parts)

    @cached_property
    def tokenizer(self) -> TextTokenizer:
        return TextTokenizer(self.tokenizer_json)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime  # Commands and models that run no network skip this slow import.

        onnxruntime.disable_telemetry_events()  # Windows has events that the variable misses.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(
            self.graph,
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # The fused kernel is slower.
        )

    @cached_property
    def settings(self) -> GraphSettings:
        with _INITIALIZATION_LOCK:
            metadata = self._session.get_modelmeta().custom_metadata_map
        settings: GraphSettings = json.loads(metadata.get(SETTINGS_KEY, "{}"))
        return settings

    @cached_property
    def width(self) -> int:
        with _INITIALIZATION_LOCK:
            return int(self._session.get_outputs()[0].shape[1])

    @property
    def max_tokens(self) -> int:
        return self.tokenizer.max_tokens

    @property
    def layer_count(self) -> int:
        return self.settings.get("layer_count", 0)

    @property
    def hidden_size(self) -> int:
        return self.settings.get("hidden_size", 0)

    @property
    def pooled_count(self) -> int:
        return self.settings.get("pooled_count", 3)

    @property
    def is_batched(self) -> bool:
        return False

    def encode(self, texts: Sequence[TextInput], description: str = "Encoding") -> EncodedTexts:
        distinct = list(dict.fromkeys(texts))
        features = np.empty((len(distinct), self.width), np.float32)
        truncated, start = np.empty(len(distinct), bool), 0
        with track_progress(description, len(distinct)) as advance:
            for output in self._run_tasks(distinct, ()):
                rows = slice(start, start := start + len(output.features))
                features[rows], truncated[rows] = output.features, output.truncated
                advance(len(output.features))
        if len(distinct) == len(texts):
            return EncodedTexts(features, truncated)
        text_to_row = {text: row for row, text in enumerate(distinct)}
        inverse = [text_to_row[text] for text in texts]
        return EncodedTexts(features[inverse], truncated[inverse])

    def encode_tokens(self, texts: Sequence[TextInput], layers: Sequence[int]) -> TokenStates:
        self._validate_layers(layers)
        features = np.empty((0, self.width), np.float32)
        states = np.empty((0, len(layers) * self.hidden_size), np.float32)
        empty = TokenStates(features, np.empty(0, bool), states, np.zeros(1, np.int64))
        outputs = [empty, *self._run_tasks(texts, layers)]
        token_counts = np.concatenate([[0], *(np.diff(output.offsets) for output in outputs)])
        return TokenStates(
            np.concatenate([output.features for output in outputs]),
            np.concatenate([output.truncated for output in outputs]),
            np.concatenate([output.states for output in outputs]),
            np.cumsum(token_counts),
        )

    def select_outputs(
        self,
        pooled_layers: Sequence[int],
        *projections: TokenProjection,
        window_length: int | None = None,
    ) -> OnnxEncoder:
        from dissensus.encoders.bert_graph import build_graph, read_tensors

        self._validate_layers([*pooled_layers, *(projection.layer for projection in projections)])
        settings = self.settings.copy()
        settings["pooled_layers"] = list(map(int, pooled_layers))
        settings["window_length"] = min(window_length or settings["window_length"], self.max_tokens)
        graph = build_graph(read_tensors(self.graph), settings, projections)
        return OnnxEncoder(graph, self.tokenizer_json)

    def _validate_layers(self, layers: Sequence[int]) -> None:
        if not self.hidden_size:
            raise ValueError("This encoder's graph exposes no token states.")
        if not layers or not all(0 <= layer <= self.layer_count for layer in layers):
            raise ValueError(f"Expected layers from 0 to {self.layer_count}, got {list(layers)}.")

    def _choose_task_size(self, text_count: int) -> int:
        """Balance the threads' load against a task's fixed cost, most of which holds the GIL."""
        if (thread_count := count_available_threads()) == 1:
            return _MAX_TEXTS_PER_TASK
        task_size = text_count // (_MIN_TASKS_PER_CORE * thread_count)
        return min(max(task_size, 1), _MAX_TEXTS_PER_TASK)

    def _run_tasks(
        self, texts: Sequence[TextInput], layers: Sequence[int]
    ) -> Iterator[TokenStates]:
        """Yield the results for consecutive parts of `texts`, from the active memo if any."""
        if (memo := get_active_memo()) is None:
            return self._compute_tasks(texts, layers)
        return memo.map_inputs(
            lambda missing: _split_by_text(self._compute_tasks(missing, layers)),
            texts,
            (self.digest, *layers),
            lambda output: output.features.nbytes + output.states.nbytes,
        )

    def _compute_tasks(
        self, texts: Sequence[TextInput], layers: Sequence[int]
    ) -> Iterator[TokenStates]:
        """Split `texts` into tasks, and yield the results in order. Tasks run on all cores."""
        with _INITIALIZATION_LOCK:
            run_task = partial(self._run_task, self.tokenizer, self.settings, layers)
        tasks = batched(texts, self._choose_task_size(len(texts)), strict=False)
        return map_in_threads(run_task, list(tasks))

    def _run_task(
        self,
        tokenizer: TextTokenizer,
        settings: GraphSettings,
        layers: Sequence[int],
        texts: Sequence[TextInput],
    ) -> TokenStates:
        """Tokenize `texts`, run their windows, and pool the windows of each text."""
        if prompt := settings.get("prompt"):
            texts = [prompt + t if isinstance(t, str) else (prompt + t[0], t[1]) for t in texts]
        windows = tokenize_windows(
            tokenizer,
            texts,
            settings.get("max_text_tokens") or tokenizer.max_tokens,
            settings.get("window_length", tokenizer.max_tokens),
        )
        features, states = self._run_windows(windows, layers)
        features = pool_windows(windows, features, settings.get("maximum_count", 0))
        offsets = windows.offsets[windows.text_offsets]
        return TokenStates(features, windows.truncated, states, offsets)

    def _allocate_outputs(self, windows: Windows, layers: Sequence[int]) -> tuple[Floats, Floats]:
        features = np.empty((len(windows.offsets) - 1, self.width), np.float32)
        return features, np.empty((len(windows.ids), len(layers) * self.hidden_size), np.float32)

    def _run_windows(self, windows: Windows, layers: Sequence[int]) -> tuple[Floats, Floats]:
        """Return the features of each window, and the states in `layers` of each token."""
        # A network that does not use the segments may not declare that input.
        has_segments = len(self._session.get_inputs()) > 1
        output_names = ["features", *(f"states.{layer}" for layer in layers)]
        features, states = self._allocate_outputs(windows, layers)
        results = []
        for start, end in pairwise(windows.offsets.tolist()):
            inputs = {"ids": windows.ids[None, start:end]}
            if has_segments:
                inputs["segments"] = windows.segments[None, start:end]
            window_features, *window_states = self._session.run(output_names, inputs)
            results.append(window_features)
            if layers:
                np.concatenate(window_states, axis=2, out=states[None, start:end])
        return np.concatenate(results, out=features), states


def _split_by_text(outputs: Iterator[TokenStates]) -> Iterator[TokenStates]:
    for features, truncated, states, offsets in outputs:
        for row, (start, end) in enumerate(pairwise(offsets)):
            rows, own_offsets = slice(row, row + 1), np.array([0, end - start])
            yield TokenStates(features[rows], truncated[rows], states[start:end], own_offsets)

"""The model directory: JSON, safetensors and ONNX files, with a manifest of their checksums."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dissensus import __version__
from dissensus.core.errors import InputError, ModelError
from dissensus.core.files import PathLike, write_directory_atomically
from dissensus.core.output_checks import require_outside_models
from dissensus.core.outputs import lock_output
from dissensus.corpus import Scale
from dissensus.corpus.reading import Reading
from dissensus.encoders.loading import read_encoder
from dissensus.encoders.protocol import Encoder
from dissensus.models.card import format_model_card
from dissensus.models.metadata import ModelMetadata, ModelState, TrainingRecord
from dissensus.models.migration import migrate_document
from dissensus.models.serialization import NamedArrays, extract_arrays, restore_arrays
from dissensus.models.thresholds import ActionThresholds

FORMAT_VERSION = 3
MANIFEST = "dissensus.json"
CARD = "README.md"
_RECORDED_LIBRARIES = ("numpy", "onnxruntime", "tokenizers")
_FILE_BROWSER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def _list_files(directory: Path) -> list[str]:
    files = (path for path in directory.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in files)


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_json(path: Path, document: Any) -> None:
    # Bytes, so that Windows does not change the line endings, and with them the checksum.
    path.write_bytes(json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write the values of `arrays` that are not None as a safetensors file."""
    tensors = {name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}
    path.write_bytes(safetensors.numpy.save(tensors))


def _read_arrays(path: Path) -> NamedArrays:
    return safetensors.numpy.load(path.read_bytes())


def require_replaceable(path: PathLike, *, overwrite: bool = False) -> None:
    """Raise `InputError` if saving to `path` would destroy anything but an earlier model.

    With `overwrite`, a regular file or an edited model card is replaced too. A directory of other
    files never is.
    """
    require_outside_models(path)
    directory = Path(path)
    parent = next((p for p in directory.resolve().parents if p.exists()), directory)
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Nothing can be written in {parent}.\nChoose another path for the model.")
    if overwrite and directory.is_file():
        return
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        model_files = {MANIFEST, CARD, *manifest["checksums"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} exists and is not a Dissensus model, so it will not be replaced.\n"
            "Choose another path for the model."
        ) from error
    for name in _list_files(directory):
        if name not in model_files and Path(name).name not in _FILE_BROWSER_FILES:
            raise InputError(
                f"{path} holds {name}, which is not part of the model and would be lost.\n"
                "Move it, or choose another path for the model."
            )
    card, card_checksum = directory / CARD, manifest.get("card_checksum")
    if (
        not overwrite
        and card_checksum
        and card.is_file()
        and _compute_checksum(card) != card_checksum
    ):
        raise InputError(
            f"{card} was edited, and the changes would be lost.\n"
            "Choose another path, or replace it with --overwrite (in Python, overwrite=True)."
        )


def write_model_directory(
    path: PathLike, metadata: ModelMetadata, state: ModelState, *, overwrite: bool = False
) -> None:
    """Write a model to `path` atomically, if `require_replaceable` allows it."""
    require_replaceable(path, overwrite=overwrite)
    parameters, arrays = extract_arrays(state.parameters)
    document = {
        "method": metadata.method,
        "scale": {"kind": metadata.scale.kind, "classes": metadata.scale.classes},
        "fields": metadata.fields,
        "reading": metadata.reading.to_json(),
        "details": dict(metadata.training.details),
        "thresholds": metadata.thresholds and metadata.thresholds.to_state(),
        "encoders": list(state.encoders),
        "parameters": parameters,
    }
    versions = {"dissensus": __version__} | {name: version(name) for name in _RECORDED_LIBRARIES}
    with lock_output(path), write_directory_atomically(path) as directory:
        _write_json(directory / "model.json", document)
        write_arrays(directory / "weights.safetensors", arrays)
        write_arrays(directory / "training.safetensors", metadata.training.to_arrays())
        for key, encoder in state.encoders.items():
            encoder.write_files(directory / "encoders" / key)
        checksums = {name: _compute_checksum(directory / name) for name in _list_files(directory)}
        (directory / CARD).write_text(format_model_card(metadata), encoding="utf-8")
        manifest = {
            "format_version": FORMAT_VERSION,
            "versions": versions,
            "fit_seconds": metadata.training.seconds,
            "checksums": checksums,
            "card_checksum": _compute_checksum(directory / CARD),  # An edited card still loads.
        }
        _write_json(directory / MANIFEST, manifest)


def _read_verified_manifest(directory: Path) -> Any:
    manifest = json.loads((directory / MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"The model {directory} has format version {manifest['format_version']}, which is "
            f"newer than this release reads ({FORMAT_VERSION}).\nUpgrade Dissensus to open it."
        )
    file_names = set(_list_files(directory))
    for name, checksum in manifest["checksums"].items():
        if name not in file_names:
            raise ValueError(f"{name} is missing")
        if _compute_checksum(directory / name) != checksum:
            raise ValueError(f"{name} has changed since it was saved")
    return manifest


def read_model_directory(directory: Path) -> tuple[ModelMetadata, ModelState]:
    """Verify the checksums, and read the model as the current format."""
    manifest = _read_verified_manifest(directory)
    document = restore_arrays(
        json.loads((directory / "model.json").read_bytes()),
        _read_arrays(directory / "weights.safetensors"),
    )
    document = migrate_document(document, manifest["format_version"])
    training = TrainingRecord.from_arrays(
        _read_arrays(directory / "training.safetensors"),
        manifest["fit_seconds"],
        document["details"],
    )
    scale = Scale(document["scale"]["kind"], document["scale"]["classes"])
    metadata = ModelMetadata(
        document["method"],
        scale,
        tuple(document["fields"]),
        Reading.from_json(document["reading"]),
        training,
    )
    if thresholds := document.get("thresholds"):
        metadata = replace(metadata, thresholds=ActionThresholds.from_state(thresholds))
    encoders: dict[str, Encoder] = {
        key: read_encoder(directory / "encoders" / key) for key in document["encoders"]
    }
    return metadata, ModelState(document["parameters"], encoders)

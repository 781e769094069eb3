"""From an encoder's name to a complete directory of its files."""

import hashlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dissensus.core.errors import EncoderError
from dissensus.core.progress import log_info
from dissensus.encoders.revisions import PINNED_REVISIONS

# Receives the directory of `config.json` before any weights are downloaded, and raises to refuse.
type ConfigValidator = Callable[[Path], None]

_CONFIG_PATTERNS = ["*.json", "*.txt", "*.model", "*_Dense/*.safetensors"]
_SAFETENSORS_PATTERN, _PYTORCH_PATTERN = "model*.safetensors", "*pytorch_model*.bin"
_IGNORE_PATTERNS = ["onnx/*", "openvino/*", "coreml/*"]
_CONNECT_TIMEOUT, _RESPONSE_TIMEOUT = 2.0, 30.0


def get_weights_size(directory: Path) -> int:
    """Return the size in bytes of the weights in an encoder's `directory`."""
    patterns = _SAFETENSORS_PATTERN, _PYTORCH_PATTERN
    return max(sum(path.stat().st_size for path in directory.glob(p)) for p in patterns)


def _parse_name(name: str) -> dict[str, Any]:
    """Return the hub client's `repo_id` and `revision` for `name` or `name@revision`."""
    repository, _, revision = name.partition("@")
    return {"repo_id": repository, "revision": revision or PINNED_REVISIONS.get(repository, "main")}


def _get_snapshot(location: dict[str, Any], local_files_only: bool) -> Path:
    """Return a snapshot with every file that we use, according to its cached file listing.

    Other libraries cache only the files that they use, and no listing. Without a listing, this
    raises, because a missing `modules.json` or `tokenizer_config.json` would change the features.
    """
    from huggingface_hub import get_cached_repo_tree, snapshot_download

    paths = [Path(file.path) for file in get_cached_repo_tree(**location)]
    has_safetensors = any(path.full_match(_SAFETENSORS_PATTERN) for path in paths)
    weight_pattern = _SAFETENSORS_PATTERN if has_safetensors else _PYTORCH_PATTERN
    allow_patterns = [*_CONFIG_PATTERNS, weight_pattern]
    if not any(path.full_match("*_Dense/*.safetensors") for path in paths):
        allow_patterns.append("*_Dense/*.bin")
    directory = snapshot_download(
        **location,
        allow_patterns=allow_patterns,
        ignore_patterns=_IGNORE_PATTERNS,
        local_files_only=local_files_only,
    )
    return Path(directory)


def find_local_encoder(name: str) -> Path | None:
    """Return the encoder's directory if all its files are on this machine, with no request."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    with suppress(OSError, ValueError, CachedRepoTreeNotFoundError):
        return _get_snapshot(_parse_name(name), local_files_only=True)
    return None


def _describe_hub_error(error: BaseException) -> str:
    """Return the reason for a failed download, and then a line with the remedy."""
    from httpx2 import TransportError
    from huggingface_hub import errors

    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    detail = " ".join(str(error).split())
    for cause in causes:
        match cause:
            case errors.GatedRepoError():
                return "it is gated.\nAccept its terms on the hub, and run `hf auth login`."
            case errors.RevisionNotFoundError():
                return "it has no such revision.\nAfter @, give a branch, a tag or a commit."
            case errors.RepositoryNotFoundError() | errors.HFValidationError():
                return (
                    "the hub has no public model of that name.\n"
                    "Check the name. For a private model, run `hf auth login`."
                )
            case errors.HfHubHTTPError() if cause.response.status_code == 429:
                return (
                    "the hub's rate limit was still exceeded after several retries.\n"
                    "Try again later, or run `hf auth login` for a higher limit."
                )
            case errors.HfHubHTTPError() if cause.response.status_code == 403:
                detail = "the hub or a proxy denied access (HTTP 403)."
                break
            case errors.OfflineModeIsEnabled():
                return (
                    "HF_HUB_OFFLINE is set, and the cache has no copy known to be complete.\n"
                    "Unset it once, or give --encoder a directory that holds the model."
                )
            case TransportError():
                detail = f"the hub is unreachable ({cause!r})."
                break
    return f"{detail}\nCheck the network, or give --encoder a directory that holds the model."


@contextmanager
def _translate_hub_errors(name: str) -> Iterator[None]:
    """Wrap the requests for the encoder `name`, and raise any failure as an `EncoderError`."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # In case it was imported before this package.
    try:
        yield
    except Exception as error:  # The hub client and its HTTP library have no common base class.
        raise EncoderError(
            f"The encoder {name!r} is not a directory, and could not be downloaded: "
            + _describe_hub_error(error)
        ) from error


def download_encoder(name: str, validate_config: ConfigValidator = lambda _: None) -> Path:
    """Download the encoder's files that the Hugging Face cache lacks, and return its directory."""
    from huggingface_hub import snapshot_download

    log_info(f"Downloading the encoder {name}")
    location = _parse_name(name)
    with _translate_hub_errors(name):
        _require_file_listing(location)
        # This also caches the listing.
        directory = snapshot_download(**location, allow_patterns=["config.json"])
    validate_config(Path(directory))
    with _translate_hub_errors(name):
        return _get_snapshot(location, local_files_only=False)


def _require_file_listing(location: dict[str, Any]) -> None:
    """Raise the hub's error, which `snapshot_download` hides if part of a snapshot is cached.

    This request also waits out a rate limit, with the client's retries.
    """
    from huggingface_hub import HfApi

    next(iter(HfApi().list_repo_tree(**location)), None)


def _require_availability(name: str, timeout: float) -> None:
    """Request `config.json` once. The hub client would retry a failed connection for 23 s."""
    from httpx2 import ReadTimeout, Timeout
    from huggingface_hub import get_session, hf_hub_url, utils

    with _translate_hub_errors(name), suppress(ReadTimeout):  # A slow hub may still respond.
        response = get_session().head(
            hf_hub_url(filename="config.json", **_parse_name(name)),
            headers=utils.build_hf_headers(),
            timeout=Timeout(min(timeout, _RESPONSE_TIMEOUT), connect=_CONNECT_TIMEOUT),
        )
        if response.status_code != 429:  # The download waits out a rate limit.
            utils.hf_raise_for_status(response)


def _run_download_process(name: str) -> None:
    """The subprocess of `download_with_timeout`, which reads an error message from stdout."""
    try:
        download_encoder(name)
    except EncoderError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(1)


def download_with_timeout(name: str, timeout: float) -> bool:
    """Download an encoder if it is absent. Return False if that took over `timeout` seconds.

    Raises:
        EncoderError: The download failed. An unreachable hub or a refusal costs one request.
    """
    if find_local_encoder(name):
        return True
    deadline = time.monotonic() + timeout
    _require_availability(name, timeout)
    log_info(f"Downloading the encoder {name}")
    # A thread can't be stopped, so this uses a process.
    script = f"import sys, {__name__} as hub; hub._run_download_process(sys.argv[1])"
    command = [sys.executable, "-P", "-c", script, name]
    try:
        process = subprocess.run(command, timeout=deadline - time.monotonic(), capture_output=True)
    except subprocess.TimeoutExpired:
        return False
    if process.returncode:
        raise EncoderError(
            process.stdout.decode(errors="replace")
            or f"The download of {name!r} ended with exit status {process.returncode}."
        )
    return True


def fetch_encoder(name: str, validate_config: ConfigValidator = lambda _: None) -> Path:
    """Return the directory of a hub name, `name@revision` or path, downloading it if necessary."""
    if directory := find_local_encoder(name):
        validate_config(directory)
    else:
        directory = download_encoder(name, validate_config)
    if not ((directory / "config.json").is_file() and get_weights_size(directory)):
        raise EncoderError(
            f"The encoder {name!r} holds no Transformers model.\n"
            "Expected config.json and model.safetensors, as save_pretrained writes them."
        )
    return directory


def compute_directory_key(directory: Path) -> str:
    """Return a hash that changes when any file in `directory` does."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    stats = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(stats).encode()).hexdigest()[:24]


def get_display_name(name: str) -> str:
    """Return the name to save with a model, without the parent directories of a local encoder."""
    return Path(name).resolve().name if Path(name).is_dir() else name

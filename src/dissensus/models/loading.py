"""`load`: from a model directory to the model class of its method."""

from pathlib import Path

from dissensus.core.errors import ModelError
from dissensus.core.files import PathLike, restore_directory
from dissensus.models.base import Model
from dissensus.models.config import METHODS, MindConfig, PanelConfig, get_config_type
from dissensus.models.store import MANIFEST, read_model_directory


def _import_model_class(method: str, path: PathLike) -> type[Model]:
    if method not in METHODS:
        raise ModelError(
            f"The model {path} has the method {method!r}, which this release lacks.\n"
            "Upgrade Dissensus to open it."
        )
    if get_config_type(method) is PanelConfig:
        from dissensus.models.panel.model import PanelModel

        return PanelModel
    if get_config_type(method) is MindConfig:
        from dissensus.models.mind.model import MindModel

        return MindModel
    from dissensus.models.lonea.model import LoneaModel

    return LoneaModel


def load(path: PathLike) -> Model:
    """Load a saved model. This needs no network and no PyTorch, and runs no code from the files.

    Args:
        path: The directory that `Model.save` or `dissensus fit --out` wrote.

    Returns:
        The model, on the CPU.

    Example:
        >>> model.save("saved")
        >>> dissensus.load("saved").classes_
        ['no', 'yes']
    """
    directory = Path(path)
    restore_directory(directory)
    if not (directory / MANIFEST).is_file():
        reason = f"has no {MANIFEST}" if directory.is_dir() else "is not a directory"
        raise ModelError(
            f"There is no Dissensus model at {path}: it {reason}.\n"
            "Give the directory that `dissensus fit --out` wrote."
        )
    try:
        metadata, state = read_model_directory(directory)
        return _import_model_class(metadata.method, path).from_state(metadata, state)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        reason = str(error) if type(error) is ValueError else f"{MANIFEST} is unreadable"
        raise ModelError(
            f"The model {path} is damaged: {reason}.\nCopy it again, or fit it again."
        ) from error

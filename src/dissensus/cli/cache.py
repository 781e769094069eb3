"""`dissensus cache`."""

from typing import Annotated

import typer

from dissensus.core.cache import clear_cache, get_cache_root, measure_cache

_DESCRIPTIONS = {
    "features": "encoder outputs for training texts",
    "encoders": "exports of pretrained encoders",
    "checkpoints": "interrupted fine-tuning runs",
    "benchmarks": "downloaded benchmark data",
    "llm-answers": "answers that annotate would request again",
}


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete the cached files.")] = False,
) -> None:
    """Show or clear the files that make later runs faster. No saved model needs them."""
    sizes = dict.fromkeys(_DESCRIPTIONS, 0) | measure_cache()
    if clear:
        clear_cache()
    print(get_cache_root())
    for kind, size in sizes.items():
        description = f": {_DESCRIPTIONS[kind]}" if kind in _DESCRIPTIONS else ""
        print(f"{size / 1e6:>8,.0f} MB {'cleared from' if clear else 'in'} {kind}{description}")

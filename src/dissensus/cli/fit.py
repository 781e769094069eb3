"""`dissensus fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus import evaluation, formats, models
from dissensus.cli.outputs import OverwriteOption, lock_model_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.cli.tables import print_evaluation
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info


def _make_option(help_panel: str, help_text: str, **options: Any) -> Any:
    return typer.Option(help=help_text, rich_help_panel=help_panel, show_default=False, **options)


_PANEL, _MIND, _LONEA = "The panel method", "MIND", "Lon-eå"


@add_reading_options
def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Texts with their votes.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The directory to save the model in.")],
    dev: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="More votes for panel, and Lon-eå's checkpoint choice."),
    ] = None,
    method: Annotated[str, typer.Option(help=f"{', '.join(models.METHODS)}.")] = "panel",
    encoder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A hub name or a directory. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same model.")] = 0,
    device: Annotated[
        str, typer.Option(help="cpu, cuda, mps, or auto: a GPU to fine-tune and for large jobs.")
    ] = "auto",
    preset: Annotated[
        str | None, _make_option(_PANEL, "instant, fast (the default) or best.")
    ] = None,
    target: Annotated[
        str | None, _make_option(_PANEL, "Train on soft (the default), majority or dawid-skene.")
    ] = None,
    time_limit: Annotated[
        float | None,
        _make_option(_PANEL, "What best may take. By default, 1800.", metavar="SECONDS"),
    ] = None,
    annotator_effects: Annotated[
        bool | None,
        _make_option(_PANEL, "Learn how each annotator votes. By default, only best does."),
    ] = None,
    pool: Annotated[
        bool | None, _make_option(_PANEL, "With --no-pool, best tries only your --encoder.")
    ] = None,
    allow_noncommercial: Annotated[
        bool | None,
        typer.Option(
            "--allow-noncommercial",
            help="Let best use pool encoders whose licence forbids commercial use "
            "or is not stated.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    lexicon: Annotated[
        Path | None, _make_option(_MIND, "Your own EmoLex file.", metavar="FILE")
    ] = None,
    mapping: Annotated[bool | None, _make_option(_MIND, "Map to the nearest level's mean.")] = None,
    refinement: Annotated[
        bool | None, _make_option(_MIND, "Snap to the item's panel size.")
    ] = None,
    emotions: Annotated[
        str | None, _make_option(_MIND, "Emotion values: shares (the default) or counts.")
    ] = None,
    train_on_dev: Annotated[bool | None, _make_option(_MIND, "Train on --dev too.")] = None,
    epochs: Annotated[int | None, _make_option(_LONEA, "Maximum epochs. By default, 10.")] = None,
    patience: Annotated[
        int | None,
        _make_option(_LONEA, "Epochs without a gain before stopping: 2, or 0 for never."),
    ] = None,
    slope: Annotated[
        float | None, _make_option(_LONEA, "The SSF's slope outside 0 to 1: 0.05.")
    ] = None,
    text_fields: Annotated[
        str | None,
        _make_option(_LONEA, "Read the judged text, its speaker's turns, or all. For MIND too."),
    ] = None,
    oversample: Annotated[
        bool | None, _make_option(_LONEA, "Repeat items until all vote shares are as frequent.")
    ] = None,
    learning_rate: Annotated[
        float | None, _make_option(_LONEA, "The peak learning rate: 3e-5.")
    ] = None,
    warmup: Annotated[
        float | None, _make_option(_LONEA, "The fraction of the schedule before the peak: 0.1.")
    ] = None,
    batch_size: Annotated[int | None, _make_option(_LONEA, "Texts per step: 16.")] = None,
    overwrite: OverwriteOption = False,
    judges: JudgesOption = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A number or a category, as an input. Repeatable."),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn how a panel votes, and show how well that works on held-out items."""
    inputs, reading = (
        find_input_paths(files, dev, lexicon, judges, reading),
        {**reading, "attributes": feature},
    )
    with lock_model_output(out, inputs, overwrite):
        corpus = formats.read(files, need_texts=True, **reading)
        model = models.fit(
            corpus,
            dev=dev and formats.read(dev, remembered=corpus.reading, need_texts=True, **reading),
            method=method,
            encoders=encoder or (),
            seed=seed,
            device=device,
            judges=judges or None,
            feature=feature or (),
            preset=preset,
            target=target,
            time_limit=time_limit,
            annotator_effects=annotator_effects,
            pool=pool,
            allow_noncommercial=allow_noncommercial,
            lexicon=lexicon,
            mapping=mapping,
            refinement=refinement,
            emotions=emotions,
            train_on_dev=train_on_dev,
            epochs=epochs,
            patience=patience,
            slope=slope,
            text_fields=text_fields,
            oversample=oversample,
            learning_rate=learning_rate,
            warmup=warmup,
            batch_size=batch_size,
        )
        model.save(out, overwrite=overwrite)
    log_info(f"Fitted in {model.training.seconds:.0f} s, and saved to {out}")
    if held_out := evaluation.evaluate_out_of_fold(model):
        print_evaluation(held_out)
    else:
        log_info(f"{method} does not cross-validate. Run `dissensus evaluate` on held-out votes.")

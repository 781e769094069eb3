"""`dissensus predict`."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, cast

import polars as pl
import typer

from dissensus import formats, models
from dissensus.cli.outputs import OverwriteOption, open_table_output
from dissensus.cli.reading import JudgesOption, add_reading_options
from dissensus.core.cores import count_usable_cores
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike
from dissensus.core.output_checks import find_input_paths
from dissensus.core.progress import log_info
from dissensus.corpus import Scale, normalize_class_name
from dissensus.models.checkpoint import PredictionCheckpoint
from dissensus.models.prediction import BatchExecutor, predict_sequentially
from dissensus.models.vote_distribution import Metric

_ITEMS_PER_CORE = 2048
_GPU_BATCH_SIZE = 65_536


def _choose_batch_size(device: str, uses_ray: bool) -> int:
    """Return a size at which the serial steps between batches take little of the time."""
    if device != "cpu":
        return _GPU_BATCH_SIZE
    return _ITEMS_PER_CORE * (1 if uses_ray else count_usable_cores())


def _resolve_panel(model: models.Model, names: list[str], group: list[str]) -> list[str] | None:
    if not all("=" in pair for pair in group):
        raise InputError("Expected --group ATTRIBUTE=VALUE.\nFor example: --group gender=female.")
    attributes = dict(pair.split("=", 1) for pair in group)
    return names + (model.annotators(attributes) if attributes else []) or None


def _write_submission(tables: Iterable[pl.DataFrame], scale: Scale, out: PathLike) -> int:
    if not scale.is_binary or Path(out).suffix.lower() != ".tsv":
        raise InputError(
            "A LeWiDi 2023 submission needs two classes, and --out <Dataset>_results.tsv."
        )
    # The file has no header, so classes called 0 and 1 must be in that order.
    classes = scale.classes[
        :: -1 if list(map(normalize_class_name, scale.classes)) == ["1", "0"] else 1
    ]
    shares, is_second = [f"p_{name}" for name in classes], pl.col("label") == classes[1]
    table = pl.concat(table.select(is_second, *shares) for table in tables)
    formats.write_submission(table[shares].to_numpy(), table["label"].to_numpy(), out)
    return len(table)


@add_reading_options
def predict(
    model: Annotated[Path, typer.Argument(help="A directory written by fit.")],
    file: Annotated[str, typer.Argument(help="The texts: a file, a Parquet directory, or -.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help=".csv, .tsv, .jsonl or .parquet, or - for CSV here.")
    ] = "-",
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Carry an input column along.")
    ] = None,
    panel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Predict these annotators. Repeatable.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Predict a group of annotators.")
    ] = None,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Ignore the annotators that the file names.")
    ] = False,
    panel_size: Annotated[
        int | None, typer.Option(metavar="N", help="Add the chance that N people all agree.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="Give the best shares for manhattan or wasserstein.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the words that move the shares most.")
    ] = False,
    submission: Annotated[
        bool, typer.Option("--submission", help="Write a LeWiDi 2023 submission file.")
    ] = False,
    device: Annotated[str, typer.Option(help="To encode on: cpu, cuda, mps, or auto.")] = "cpu",
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Distribute batches over this Ray cluster."),
    ] = None,
    overwrite: OverwriteOption = False,
    judges: JudgesOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict how a panel would split on each text. Run it again to resume an interrupted run."""
    if ray and device != "cpu":
        raise InputError("--ray runs on the cluster's CPUs.\nLeave out --device.")
    if explain and submission:
        raise InputError("A submission has no column for --explain.\nLeave out one of them.")
    inputs = find_input_paths(file, judges, reading)
    checkpoint = None
    with ExitStack() as stack:
        output = stack.enter_context(open_table_output(out, "predict", inputs, overwrite))
        loaded_model = models.load(model).with_judges(judges or None).on(device)
        batches = formats.read_items(
            file,
            fields=loaded_model.fields,
            remembered=loaded_model.reading,
            keep=keep or (),
            batch_size=_choose_batch_size(device, bool(ray)),
            **reading,
        )
        executor: BatchExecutor = predict_sequentially
        if ray:
            from dissensus.cluster import on_ray

            executor = stack.enter_context(on_ray(ray))
        if out != "-":
            checkpoint = PredictionCheckpoint(out, model, [panel_size, metric, device], executor)
            executor = checkpoint.predict_batches
        tables = loaded_model.predict_batches(
            (items.drop_panels() for items in batches) if text_only else batches,
            panel=_resolve_panel(loaded_model, panel or [], group or []),
            panel_size=panel_size,
            metric=cast(Metric | None, metric),
            forecaster=executor,
            explain=explain,
        )
        if submission:
            row_count = _write_submission(tables, loaded_model.scale, output)
        else:
            row_count = formats.write_batches(tables, output)
    if checkpoint:
        checkpoint.delete_files()
        log_info(f"Wrote {row_count:,} predictions to {out}")

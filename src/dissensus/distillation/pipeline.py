"""`distill`: read the texts, label them with the teacher, fit the student and compare the two."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from dissensus import formats
from dissensus.core.errors import InputError
from dissensus.core.progress import emit_warning, log_info
from dissensus.corpus import Corpus, Items, Targets, assign_text_groups
from dissensus.corpus.combine import concat_items
from dissensus.distillation.dataset import DistillationDataset
from dissensus.distillation.result import Distillation
from dissensus.distillation.student import StudentConfig, fit_student
from dissensus.evaluation.overlap import TrainingOverlap, read_votes_for_model
from dissensus.metrics import Bootstrap, Estimate, cross_entropy, estimate_metrics, manhattan
from dissensus.models import Model

MIN_TEXTS = 50
_VALIDATION_FRACTION, _MAX_VALIDATION_TEXTS = 0.1, 2000
_TIMING_SAMPLE_SIZE = 200


def _read_distinct_texts(teacher: Model, sources: Iterable[Any], reading: dict[str, Any]) -> Items:
    """Read the distinct, non-empty texts of all `sources`."""
    batches: list[Items] = []
    for source in sources:
        options = reading if formats.is_table_source(source) else {}
        batches += formats.read_items(
            source, fields=teacher.fields, remembered=teacher.reading, **options
        )
    items = concat_items(batches)
    rows = np.sort(np.unique(items.compute_fingerprints(), return_index=True)[1])
    return items.select_rows(rows[items.join_texts().str.contains(r"\S").to_numpy()[rows]])


def _read_test_votes(teacher: Model, test: Any, reading: dict[str, Any]) -> Corpus:
    """Read `test`, without the items that the teacher was trained on."""
    corpus = read_votes_for_model(teacher, test, reading)
    rows = np.flatnonzero(~TrainingOverlap.from_model(teacher, corpus).is_seen)
    if not len(rows):
        raise InputError("The teacher was fitted on every item of --test.\nGive held-out votes.")
    if len(rows) < len(corpus):
        emit_warning(
            f"Left {len(corpus) - len(rows):,} of the teacher's training items out of the test."
        )
    return corpus.select_rows(rows)


def _build_dataset(teacher: Model, items: Items, device: str) -> DistillationDataset:
    groups = assign_text_groups(items) if len(items) else np.zeros(1, int)
    if groups.max() + 1 < MIN_TEXTS:
        raise InputError(
            f"Found {len(items)} distinct texts, and a student needs at least {MIN_TEXTS}.\n"
            "Give the teacher's training file, and any unlabelled texts that you have."
        )
    overlap = TrainingOverlap.from_model(teacher, items)
    labelled_count = overlap.in_training_set.sum()
    log_info(f"{len(items):,} distinct texts, of which {labelled_count:,} have the teacher's votes")
    if not labelled_count:
        emit_warning(
            "None of the texts is one that the teacher was fitted on. Add its training file."
        )
    prediction = overlap.predict_with_model(
        teacher.on(device) if teacher.method == "panel" else teacher
    )
    return DistillationDataset(
        items, prediction.shares, prediction.concentrations, overlap.counts, groups
    )


def _split_dataset(
    dataset: DistillationDataset, seed: int
) -> tuple[DistillationDataset, DistillationDataset]:
    ranks = np.random.default_rng(seed).permutation(dataset.groups.max() + 1)
    validation_size = min(_VALIDATION_FRACTION * len(ranks), _MAX_VALIDATION_TEXTS)
    is_validation = ranks[dataset.groups] < validation_size
    train_rows, validation_rows = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
    return dataset.select_rows(train_rows), dataset.select_rows(validation_rows)


def _measure_throughput(model: Model, items: Items) -> float:
    model.predict_blocks(items.select_rows(np.arange(1)))  # The first call loads the networks.
    start_time = time.perf_counter()
    model.predict_blocks(items)
    return len(items) / (time.perf_counter() - start_time)


def _estimate_losses(
    teacher: Model, student: Model, test: Corpus, seed: int
) -> tuple[Estimate, Estimate]:
    bootstrap, true = Bootstrap(assign_text_groups(test.items), seed), test.compute_targets()

    def estimate_loss(model: Model) -> Estimate:
        prediction = model.predict_blocks(test, use_panels=False)
        predicted = Targets(prediction.shares, prediction.labels)
        return estimate_metrics(predicted, true, test.scale, bootstrap)["cross_entropy"]

    return estimate_loss(teacher), estimate_loss(student)


def distill(
    teacher: Model,
    texts: Any,
    *more: Any,
    test: Any = None,
    preset: str = "fast",
    encoder: str | None = None,
    epochs: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    device: str = "auto",
    judges: Any = None,
    **reading: Any,
) -> Distillation:
    """Train a small model on a teacher's predictions, and on the teacher's training votes.

    Args:
        teacher: Any fitted model.
        texts: A path, or anything that `predict` takes. Give the teacher's training file first.
        more: Further texts, which need no votes.
        test: Votes that neither model was trained on, for comparing them.
        preset: `fast` fine-tunes the encoder. `instant` uses only its word embeddings, needs no
            PyTorch, and takes neither `epochs` nor `time_limit`.
        encoder: The hub name or directory of the student's encoder.
        epochs: Passes over the texts. By default, 2 to 8, fewer for more texts.
        time_limit: The seconds that fine-tuning may take.
        seed: The same texts and seed give the same student, unless `time_limit` is reached.
        device: As for `fit`.
        judges: The judges' labels by item id, for a teacher that was fitted with them.
        reading: Options of `read`, for the paths and tables.

    Returns:
        The student, and its comparison with the teacher.

    Example:
        >>> dissensus.distill(model, corpus, encoder=tiny_encoder, epochs=1).model
        <Model: panel, nominal scale (no, yes)>
    """
    config = StudentConfig(
        preset=preset,
        encoder=encoder,
        epochs=epochs,
        time_limit=time_limit,
        seed=seed,
        device=device,
    )
    if preset != "instant":
        import dissensus.encoders.torch  # noqa: F401 (without the extra, fail before any work)

    teacher = teacher.with_judges(judges)
    start_time, items = time.monotonic(), _read_distinct_texts(teacher, [texts, *more], reading)
    if test is not None:
        test = _read_test_votes(teacher, test, reading)
        in_test = np.isin(items.compute_fingerprints(), test.items.compute_fingerprints())
        items = items.select_rows(np.flatnonzero(~in_test))
    train_set, validation_set = _split_dataset(_build_dataset(teacher, items, device), seed)
    student, shares = fit_student(teacher, train_set, validation_set, config)
    student.metadata = student.metadata.update_training(seconds=time.monotonic() - start_time)

    # Training votes cannot test the student: they influence the teacher's other predictions.
    losses = None if test is None else _estimate_losses(teacher, student, test, seed)
    expected, held_out = validation_set.shares, validation_set.items
    divergence = cross_entropy(shares, expected) - cross_entropy(expected, expected)
    sample = held_out.select_rows(np.arange(min(len(held_out), _TIMING_SAMPLE_SIZE)))
    return Distillation(
        model=student,
        held_out=len(held_out),
        distance=float(manhattan(shares, expected).mean()),
        same_label=float((shares.argmax(axis=-1) == expected.argmax(axis=-1)).mean()),
        divergence=float(divergence.mean()),
        voted=0 if test is None else len(test),
        cross_entropy=losses,
        speed=(_measure_throughput(teacher, sample), _measure_throughput(student, sample)),
    )

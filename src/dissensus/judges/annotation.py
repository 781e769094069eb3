"""`annotate_texts`: labels from a language model behind an OpenAI-compatible endpoint."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import product
from typing import Any

import polars as pl

from dissensus import formats
from dissensus.core.errors import InputError
from dissensus.core.files import PathLike
from dissensus.core.key_value_cache import open_key_value_cache
from dissensus.core.output_checks import STANDARD_STREAM, find_input_paths
from dissensus.core.outputs import open_output
from dissensus.core.progress import emit_warning, log_info, track_progress
from dissensus.corpus import Corpus, Items, Scale
from dissensus.corpus.combine import concat_items
from dissensus.formats.options import ReadOptions
from dissensus.formats.writer import get_output_suffix
from dissensus.judges.endpoint import ChatEndpoint, parse_base_url
from dissensus.judges.examples import select_examples
from dissensus.judges.queries import ItemQueries
from dissensus.judges.sampling import AnswerSampler, ItemLabel
from dissensus.models import pairs

_BYTES_PER_TOKEN = 4
_MAX_CONCURRENCY = 256


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """A language model's labels.

    Attributes:
        table: A row per item, as `--judges` reads it: `id`, `judge`, `label`, `p_<class>`,
            `shares_from`, the reason in `missing` if there is no label, and the texts. Empty for a
            dry run.
        plan: What was to be sent: `url`, `items`, `requests`, `max_requests`, `prompt_tokens`.
        usage: The `requests` that were answered, and the tokens that the server counted.
    """

    table: pl.DataFrame
    plan: dict[str, Any]
    usage: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "model_labelled": self.table["label"].count(),
            "shares_from": dict(Counter(self.table["shares_from"].drop_nulls())),
            "missing": dict(Counter(self.table["missing"].drop_nulls())),
            "plan": self.plan,
            "usage": self.usage,
        }

    def __repr__(self) -> str:
        summary, usage = self.to_dict(), Counter(self.usage)
        counts = [f"{n:,} from {source}" for source, n in summary["shares_from"].items()]
        counts += [f"{n:,} missing: {reason}" for reason, n in summary["missing"].items()]
        return (
            f"{summary['model_labelled']:,} of {self.plan['items']:,} items model-labelled "
            f"({', '.join(counts) or 'dry run'}), with {usage['requests']:,} requests and "
            f"{usage['prompt_tokens'] + usage['completion_tokens']:,} tokens"
        )


def annotate_texts(
    source: Any,
    *,
    url: str,
    llm: str,
    prompt: str,
    classes: str | Sequence[Any],
    out: PathLike | None = None,
    examples: Any = None,
    example_count: int = 8,
    example_annotator: str | None = None,
    samples: int = 10,
    max_tokens: int = 1024,
    concurrency: int = 4,
    seed: int = 0,
    dry_run: bool = False,
    overwrite: bool = False,
    **reading: Any,
) -> Annotation:
    """Label texts with a language model. Any key is taken from `DISSENSUS_LLM_API_KEY`.

    Args:
        source: A path, a table, a `Corpus` or a list of texts.
        url: The endpoint's base address, such as `http://127.0.0.1:8080/v1`. It has no default.
        llm: The model's name on that server, which is also the judge's name.
        prompt: The question, as an annotator would get it.
        classes: The answers to choose from. With `scale="multilabel"`, any number can apply.
        out: A .csv, .tsv, .jsonl or .parquet file to write the table to.
        examples: Votes from which to show the most similar items with their vote shares.
        example_count: The number of examples for each item.
        example_annotator: Show only this annotator's votes.
        samples: The number of answers to sample for an item without usable logprobs.
        max_tokens: The limit on each answer, including any reasoning.
        concurrency: The maximum number of requests in flight.
        seed: The seed of the `fit` whose folds the examples must respect.
        dry_run: Log what would be sent, and send and write nothing.
        overwrite: Let `out` replace a file that is not an earlier output of this function.
        **reading: Options of `read`. Those that describe votes apply to `examples` alone.

    Returns:
        The labels and shares, and what they cost.

    Example:
        >>> options = {"url": "http://127.0.0.1:8080/v1", "llm": "local", "prompt": "Is it rude?"}
        >>> annotate_texts(["Hi", "Go away"], classes="no,yes", dry_run=True, **options)
        0 of 2 items model-labelled (dry run), with 0 requests and 0 tokens
    """
    url, scale = parse_base_url(url), _parse_scale(classes, reading)
    limits = {"example_count": example_count, "samples": samples, "max_tokens": max_tokens}
    _validate_options(limits | {"concurrency": concurrency}, llm, prompt)
    if example_annotator and examples is None:
        raise InputError("--example-annotator selects votes from --examples.\nAdd --examples.")
    with ExitStack() as stack:
        endpoint = stack.enter_context(closing(ChatEndpoint(url, llm, max_tokens)))
        if out is not None and get_output_suffix(out) and str(out) != STANDARD_STREAM:
            paths = find_input_paths(*filter(formats.is_path, (source, examples)), reading)
            if not dry_run:
                output = open_output(out, "annotate", inputs=paths, overwrite=overwrite)
                out = stack.enter_context(output)
        items, corpus = _read_sources(source, examples, scale, reading)
        selection = None
        if corpus is not None:
            selection = select_examples(items, corpus, example_count, example_annotator, seed)
        pair_fields = _find_pair_fields(items, [corpus, source], reading)
        queries = ItemQueries(items, scale, prompt, pair_fields, selection)
        cache = stack.enter_context(open_key_value_cache("llm-answers", eviction_policy="none"))
        sampler = AnswerSampler(endpoint, cache, [url, llm, max_tokens], queries.answers, samples)
        has_text = items.join_texts().str.contains(r"\S").fill_null(False)
        keys = {
            query: sampler.compute_key(queries.build_messages(*query))
            for query in product(has_text.arg_true(), range(queries.count))
        }
        pending = {key: query for query, key in keys.items() if not sampler.is_complete(key)}
        byte_count = sum(
            len(json.dumps(queries.build_messages(*query), ensure_ascii=False).encode())
            for query in pending.values()
        )
        plan = {"url": url, "items": len(items), "requests": len(pending)}
        plan |= {"max_requests": len(pending) * samples}
        plan |= {"prompt_tokens": byte_count // _BYTES_PER_TOKEN}
        skipped_count = len(items) - len({row for row, _ in pending.values()})
        log_info(
            f"{'Would send' if dry_run else 'Sending'} {len(pending):,} requests with about "
            f"{plan['prompt_tokens']:,} prompt tokens to {url}, or up to {samples} times that "
            f"without logprobs. Each answer has at most {max_tokens:,} tokens. "
            f"{skipped_count:,} items are cached, repeated or empty."
        )
        if dry_run:
            return Annotation(queries.build_table(llm, []), plan, {})
        _request_pending(sampler, pending, queries, concurrency)
        labels = [ItemLabel(missing_reason="empty text")] * len(items)
        for row in has_text.arg_true():
            parts = [sampler.load_label(keys[row, index]) for index in range(queries.count)]
            labels[row] = queries.combine_labels(parts)
        result = Annotation(queries.build_table(llm, labels), plan, dict(endpoint.usage))
        if out is not None:
            formats.write_table(result.table, out)
    if missing_count := result.table["missing"].count():
        emit_warning(f"{missing_count:,} of {len(items):,} items got no label: see `missing`.")
    return result


def _parse_scale(classes: str | Sequence[Any], reading: Mapping[str, Any]) -> Scale:
    options = ReadOptions.from_keywords({"classes": classes, "scale": reading.get("scale")})
    if len(options.classes) < 2:
        raise InputError("annotate needs two or more --classes, such as --classes no,yes.")
    if options.scale == "multilabel" and reading.get("pair"):
        raise InputError("--pair has one winner, so its scale can't be multilabel.")
    return Scale("multilabel" if options.scale == "multilabel" else "nominal", options.classes)


def _validate_options(limits: Mapping[str, int], llm: str, prompt: str) -> None:
    for name, value in limits.items():
        if value < 1:
            raise InputError(f"{name} must be at least 1, got {value}.")
    if limits["concurrency"] > _MAX_CONCURRENCY:
        raise InputError(f"concurrency must be at most {_MAX_CONCURRENCY}.")
    if not (llm.strip() and prompt.strip()):
        raise InputError("--llm and --prompt must not be empty.")


def _read_sources(
    source: Any, examples: Any, scale: Scale, reading: Mapping[str, Any]
) -> tuple[Items, Corpus | None]:
    """Read the items to label, and the voted items to draw examples from."""
    if examples is None:
        corpus, batches = None, formats.read_items(source, fields=(), **reading)
    else:
        if not isinstance(examples, Corpus):
            examples = formats.read(examples, need_texts=True, classes=scale.classes, **reading)
        corpus = examples.convert_to_scale(scale)
        options = formats.drop_vote_options(reading) if formats.is_table_source(source) else {}
        fields, remembered = corpus.items.fields, corpus.reading
        batches = formats.read_items(source, fields=fields, remembered=remembered, **options)
    if not len(items := concat_items(list(batches))):
        raise InputError("There are no texts to label.")
    if len(repeated := items.ids.filter(items.ids.is_duplicated())):
        raise InputError(
            f"Several items have the id {repeated[0]!r}, so their labels could not be told apart."
            "\nName the id columns with --item."
        )
    return items, corpus


def _find_pair_fields(
    items: Items, sources: Sequence[Any], reading: Mapping[str, Any]
) -> tuple[str, ...]:
    """Return the candidates' fields, if `--pair` is given or one of `sources` was read with it."""
    if stated := ReadOptions.from_keywords({"pair": reading.get("pair")}).pair:
        return pairs.select_pair_fields(items.fields, stated)
    fields = (pairs.find_pair_fields(source) for source in sources if isinstance(source, Corpus))
    return next(filter(None, fields), ())


def _request_pending(
    sampler: AnswerSampler,
    pending: Mapping[str, tuple[int, int]],
    queries: ItemQueries,
    concurrency: int,
) -> None:
    def request_answers(key: str) -> None:
        sampler.request_missing_answers(key, queries.build_messages(*pending[key]))

    keys, pool = list(pending), ThreadPoolExecutor(concurrency)
    try:
        with track_progress("Annotating", len(keys)) as advance:
            # The first item goes alone: it finds the server's dialect, or fails for all.
            for batch in keys[:1], keys[1:]:
                for _ in pool.map(request_answers, batch, buffersize=4 * concurrency):
                    advance(1)
    finally:
        pool.shutdown(cancel_futures=True)  # Waits, so that answers in flight are cached.

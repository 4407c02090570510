"""Scores a word model on every benchmark, and collects the details that the report shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from zipfile import ZipFile

from safetensors.numpy import load
from threadpoolctl import threadpool_limits

from wordshapes.core.errors import log_message
from wordshapes.embeddings.loading import restore_model
from wordshapes.embeddings.model import Model
from wordshapes.evaluation import metric, report_examples
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.metrics.weat import format_missing_words, run_weat_test
from wordshapes.evaluation.score_files import (
    LOW_COVERAGE,
    BenchmarkItems,
    BenchmarkSummary,
    ModelDetails,
    ModelScores,
    SubsetScore,
)
from wordshapes.storage.serialization import SavedModel


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def score_model(
    model: Model,
    benchmarks: Mapping[str, Benchmark],
    snapshots: Iterable[Model] = (),
    words: Sequence[str] = (),
    queries: Sequence[str] = (),
) -> ModelScores:
    """Score `model` and its `snapshots` on `benchmarks`. The report shows `words` and `queries`."""
    items = {name: metric.predict_items(model, benchmarks[name]) for name in benchmarks}
    seed_words = report_examples.select_seed_words(model, words)
    groups = model.group_neighbors(seed_words, report_examples.NEIGHBOR_COUNT)
    info = model.saved.info
    details = ModelDetails(
        shape=info["shape"],
        kind=info["kind"],
        vocabulary=len(model.words),
        tokens=None if model.counts is None else int(model.counts.sum()),
        dim=model.dim,
        settings=info["settings"],
        tokenize=info["tokenize"],
        made_with=info["made_with"],
        loss=[float(f"{loss:.6g}") for loss in info["loss"]],
        benchmarks={name: summarize_items(model, benchmarks[name], items[name]) for name in items},
        by_epoch=_score_snapshots(snapshots, benchmarks),
        word_map=report_examples.compute_word_map(model, groups),
        queries=report_examples.run_example_queries(model, seed_words, words, queries),
    )
    if "moved_words" in info:
        details["moved_words"] = info["moved_words"]
    details = cast(ModelDetails, details | model.figure_data(groups))
    return ModelScores(metric.aggregate_metrics(items, benchmarks), items, details)


def read_snapshots(info: dict[str, Any], archive_path: Path) -> Iterator[Model]:
    """Yield each epoch's model from `archive_path`, if `info` has the setting `snapshots`."""
    if not info["settings"].get("snapshots"):
        return  # The archive may be a stale output of another model.
    with ZipFile(archive_path) as archive:
        for name in sorted(archive.namelist(), key=lambda name: int(Path(name).stem)):
            yield restore_model(SavedModel(info, load(archive.read(name))))


def summarize_items(model: Model, benchmark: Benchmark, items: BenchmarkItems) -> BenchmarkSummary:
    """Return the score and coverage of `items`, the predictions of `model` on `benchmark`."""
    row_count = len(benchmark.rows)
    summary = BenchmarkSummary(
        kind=benchmark.kind,
        **_score_subset(items, row_count),
        hardly_covered=len(items["ids"]) < LOW_COVERAGE * row_count,
        in_mean=benchmark.in_mean,
        tuned_on=benchmark.tuned_on,
        note=benchmark.note,
        sections=_score_sections(items, benchmark),
    )
    if benchmark.kind == "weat":  # No "known" score: an attribute word affects every association.
        summary["test"] = run_weat_test(model, benchmark, items)
    elif "composed" in items:
        summary["known"] = _score_subset(metric.drop_composed_items(items), row_count)
    return summary


def _score_subset(items: BenchmarkItems, row_count: int) -> SubsetScore:
    score = metric.round_score(metric.compute_item_score(items))
    return SubsetScore(score=score, covered=len(items["ids"]), total=row_count)


def log_coverage_warnings(model_name: str, details: ModelDetails) -> None:
    """Log each benchmark in `details` with low coverage, or with missing or composed WEAT words."""
    for name, summary in details["benchmarks"].items():
        if summary["hardly_covered"]:
            counts = f"{summary['covered']:,} of the {summary['total']:,}"
            log_message(f"warning: {model_name} covers only {counts} items of {name}.")
        if "test" in summary and (missing_text := format_missing_words(summary["test"])):
            log_message(f"warning: for {name} on {model_name}, {missing_text}.")
        if "test" in summary and (composed_text := ", ".join(summary["test"]["composed"])):
            log_message(f"For {name} on {model_name}, composed from n-grams: {composed_text}.")


def _score_sections(items: BenchmarkItems, benchmark: Benchmark) -> dict[str, SubsetScore]:
    credits, sections = defaultdict(list), {}
    for name, credit in zip(items.get("section", []), items.get("credit", []), strict=False):
        credits[name].append(credit)
    for name, row_count in Counter(benchmark.sections).items():
        score = metric.round_score(metric.average_scores(credits[name]))
        sections[name] = SubsetScore(score=score, covered=len(credits[name]), total=row_count)
    return sections


def _score_snapshots(
    snapshots: Iterable[Model], benchmarks: Mapping[str, Benchmark]
) -> dict[str, list[float | None]]:
    curves: dict[str, list[float | None]] = {}
    for model in snapshots:
        items = metric.predict_similarity_items(model, benchmarks)
        for name, score in metric.aggregate_metrics(items, benchmarks).items():
            curves.setdefault(name, []).append(score)
    curves.pop("coverage", None)
    return curves

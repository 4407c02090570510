"""The base class of the metrics, and the functions that dispatch on a benchmark's `kind`.

To add a kind, define `MyKindMetric` in metrics/my_kind.py, and add the kind to `Kind` and
`METRIC_NAMES` in benchmark.py. Unless its files hold word pairs, add a module to file_layouts/.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import compress
from typing import Any, cast

import numpy as np

from wordshapes.core.registry import Registry
from wordshapes.embeddings.model import Model
from wordshapes.evaluation.benchmark import Benchmark, Kind
from wordshapes.evaluation.intervals import JackknifeScore, jackknife_proportion
from wordshapes.evaluation.score_files import BenchmarkItems, Metrics

_METRICS = Registry("benchmark kind", "wordshapes.evaluation.metrics.{kind}:{kind}Metric")


class Metric(ABC):
    """Scores one kind of benchmark. By default, the score is the mean of the `credit` column."""

    @abstractmethod
    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        """Return the items of `benchmark` that `model` covers, with its predictions."""

    def replace_predictions(self, items: BenchmarkItems, values: list[float]) -> BenchmarkItems:
        """Return `items` as a baseline that predicts `values` would have them."""
        return items | {"predicted": values}

    def compute_score(self, items: BenchmarkItems) -> float | None:
        """Return the score of `items`, or None if it is undefined."""
        return average_scores(items["credit"])

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        """Return the score of `items` with its jackknife deviations."""
        return jackknife_proportion(items["credit"])


@cache
def load_metric(kind: Kind) -> Metric:
    """Return the metric of the benchmarks of `kind`."""
    return _METRICS.load_class(kind)()


def predict_items(model: Model, benchmark: Benchmark) -> BenchmarkItems:
    """Return the items of `benchmark` that `model` covers, and flag those with composed words."""
    items = load_metric(benchmark.kind).predict_items(model, benchmark)
    if model.can_compose:
        words = dict(zip(benchmark.ids, benchmark.input_words, strict=True))
        composed_words = set(model.composed({word for key in items["ids"] for word in words[key]}))
        items["composed"] = [not composed_words.isdisjoint(words[key]) for key in items["ids"]]
    return items


def predict_similarity_items(
    model: Model, benchmarks: Mapping[str, Benchmark]
) -> dict[str, BenchmarkItems]:
    """Return the items of `model` for each of `benchmarks` whose kind is `similarity`."""
    names = (name for name in benchmarks if benchmarks[name].kind == "similarity")
    metric = load_metric("similarity")
    return {name: metric.predict_items(model, benchmarks[name]) for name in names}


def compute_item_score(items: BenchmarkItems) -> float | None:
    """Return the score of `items` by the metric of their kind, or None if it is undefined."""
    return load_metric(items["kind"]).compute_score(items)


def jackknife_items(items: BenchmarkItems) -> JackknifeScore:
    """Return the score of `items` by the metric of their kind, with its jackknife deviations."""
    return load_metric(items["kind"]).jackknife_score(items)


def aggregate_metrics(
    items: Mapping[str, BenchmarkItems], benchmarks: Mapping[str, Benchmark]
) -> Metrics:
    """Return each score of `items`, and the mean and coverage of the `in_mean` `benchmarks`."""
    scores = {name: compute_item_score(items[name]) for name in items}
    for name, columns in items.items():
        if "patterns" in columns:
            baseline = load_metric(columns["kind"]).replace_predictions(
                columns, columns["patterns"]
            )
            scores.setdefault(f"{name}_patterns", compute_item_score(baseline))
    mean_names = [name for name in items if items[name]["in_mean"]]
    row_count = sum(len(benchmarks[name].rows) for name in mean_names)
    subsets = {"": [items[name] for name in mean_names]}
    if any("composed" in columns for columns in items.values()):
        subsets["_known"] = list(map(drop_composed_items, subsets[""]))
    for suffix, subset in subsets.items():
        covered_count = sum(len(columns["ids"]) for columns in subset)
        scores[f"spearman{suffix}"] = average_scores(map(compute_item_score, subset))
        scores[f"coverage{suffix}"] = covered_count / row_count if row_count else None
    return {name: round_score(score) for name, score in scores.items()}


def build_items(benchmark: Benchmark, indices: Iterable[int], **columns: Any) -> BenchmarkItems:
    """Return the items at `indices` of `benchmark`, with one value each in all `columns`."""
    ids = [benchmark.ids[index] for index in indices]
    fields = {"kind": benchmark.kind, "in_mean": benchmark.in_mean, "ids": ids}
    return cast(BenchmarkItems, fields | columns)


def drop_composed_items(items: BenchmarkItems) -> BenchmarkItems:
    """Return `items` without those that have a word composed from n-grams."""
    if "composed" not in items:
        return items
    mask = [not is_composed for is_composed in items["composed"]]
    columns = {k: list(compress(v, mask)) for k, v in items.items() if isinstance(v, list)}
    return cast(BenchmarkItems, items | columns)


def find_known_words(model: Model, benchmark: Benchmark) -> np.ndarray:
    """Return a (rows, words per row) mask of the words of `benchmark` that `model` can look up."""
    words = [word for row in benchmark.rows for word in row]
    return model.knows(words).reshape(len(benchmark.rows), -1)


def average_scores(scores: Iterable[float | None]) -> float | None:
    """Return the mean of the `scores` that are not None, or None if all are."""
    values = [score for score in scores if score is not None]
    return sum(values) / len(values) if values else None


def round_score(score: float | None) -> float | None:
    """Return `score` with the four decimals that the metric files store."""
    return None if score is None else round(score, 4)

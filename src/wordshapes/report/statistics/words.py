"""Scores and intervals on the word benchmarks, computed from the recorded items."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from wordshapes.evaluation.benchmark import METRIC_NAMES, index_word_pairs
from wordshapes.evaluation.intervals import (
    MIN_UNIT_COUNT,
    Estimate,
    JackknifeScore,
    estimate_interval,
)
from wordshapes.evaluation.metric import jackknife_items, load_metric
from wordshapes.evaluation.metrics.sets import PRECISION_CUTOFF
from wordshapes.evaluation.score_files import LOW_COVERAGE, BenchmarkItems
from wordshapes.report.results import WordModels
from wordshapes.report.seed_means import list_item_runs, map_item_runs

# By benchmark, then by model. All the models of a benchmark have the same items.
SharedItems = dict[str, dict[str, BenchmarkItems]]

MEAN_LABEL = "similarity mean"
PRECISION_SUFFIX = f" at {PRECISION_CUTOFF}"
FREQUENCY_SUFFIX, PATTERN_SUFFIX = ", commoner word", ", pattern count"
MIN_PAIRS_PER_BIN = 10


def measure_items(items: BenchmarkItems) -> JackknifeScore:
    """Return the score of `items`, or its mean over seeds. It is cached, since it is slow."""
    if len(runs := list_item_runs(items)) > 1:
        return average_scores(list(map(measure_items, runs)))
    columns: dict[str, Any] = dict(items)
    keys = (key for key in ("ids", "gold", "predicted", "credit") if key in items)
    return _measure_columns(items["kind"], *((key, tuple(columns[key])) for key in keys))


def average_scores(scores: Sequence[JackknifeScore]) -> JackknifeScore:
    """Return the mean of `scores`, which are on the same items."""
    fields = "value", "deviations", "dyad_deviations"
    means: dict[str, Any] = {f: np.mean([getattr(s, f) for s in scores], 0) for f in fields}
    return scores[0]._replace(**means)


@lru_cache(maxsize=2000)
def _measure_columns(kind: str, *columns: tuple[str, tuple]) -> JackknifeScore:
    items = {"kind": kind} | {key: list(column) for key, column in columns}
    return jackknife_items(cast(BenchmarkItems, items))


def estimate_score(*item_sets: BenchmarkItems, weights: Sequence[float] | None = None) -> Estimate:
    """Return the mean score of `item_sets` under `weights`, with its 95% interval."""
    return estimate_interval(*map(measure_items, item_sets), weights=weights)


def count_items(item_sets: Iterable[BenchmarkItems]) -> int:
    """Return the item count of one of `item_sets`, or the count of distinct pairs in several."""
    id_lists = [items["ids"] for items in item_sets]
    if len(id_lists) == 1:
        return len(id_lists[0])
    return len(np.unique(np.concatenate([index_word_pairs(*ids)[0] for ids in id_lists])))


def iter_variants(items: BenchmarkItems) -> Iterator[tuple[str, str, BenchmarkItems]]:
    """Yield (label suffix, measure, items) for each measure and baseline that `items` record."""
    measure, precision = METRIC_NAMES[items["kind"]], f"precision{PRECISION_SUFFIX}"
    yield "", measure, items
    for column, suffix in ("commoner", FREQUENCY_SUFFIX), ("patterns", PATTERN_SUFFIX):
        if column in items:
            values = cast(dict[str, Any], items)[column]
            first_run = list_item_runs(items)[0]  # A baseline does not depend on the seed.
            yield suffix, measure, load_metric(items["kind"]).replace_predictions(first_run, values)
    if "precision" in items:
        yield PRECISION_SUFFIX, precision, copy_column(items, "precision", "credit")


def copy_column(items: BenchmarkItems, source: str, target: str) -> BenchmarkItems:
    """Return `items` with the values of the column `source` in the column `target`."""
    return map_item_runs(lambda run: run | {target: run[source]}, items)


def select_shared_items(models: WordModels) -> SharedItems:
    """Return the items that `models` share, omitting a model that would leave too few."""
    shared_items: SharedItems = {}
    kinds = {key: items["kind"] for model in models.values() for key, items in model.items.items()}
    for key in (key for key, kind in kinds.items() if kind != "weat"):  # WEAT is not ranked.
        covered_items = {
            name: model.items[key] for name, model in models.items() if key in model.items
        }
        largest_name, *others = names = sorted(
            covered_items, key=lambda name: -len(covered_items[name]["ids"])
        )
        median_count = len(covered_items[names[len(others) // 2]]["ids"])
        max_count = len(covered_items[largest_name]["ids"])
        shared_items[key] = {largest_name: covered_items[largest_name]}
        for name in others:
            common_items = intersect_items([*shared_items[key].values(), covered_items[name]])
            min_count = min(max(LOW_COVERAGE * median_count, MIN_UNIT_COUNT), max_count)
            if len(common_items[0]["ids"]) >= min_count:
                shared_items[key] = dict(zip([*shared_items[key], name], common_items, strict=True))
    return shared_items


def intersect_items(item_sets: Sequence[BenchmarkItems]) -> list[BenchmarkItems]:
    """Return each of `item_sets`, restricted to the items that all of them contain."""
    # The rating is part of the key, to distinguish two files with one benchmark name. An analogy's
    # id already contains its answer, which each model normalizes differently in `gold`.
    key_lists = [
        items["ids"]
        if items["kind"] == "analogy"
        else list(zip(items["ids"], items["gold"], strict=True))
        for items in item_sets
    ]
    return list(map(select_rows, item_sets, find_shared_rows(key_lists), strict=True))


def find_shared_rows(key_lists: Sequence[Sequence[Hashable]]) -> list[Sequence[int]]:
    """Return the indices in each of `key_lists` of the keys that all contain, in one order."""
    first, *others = key_lists
    if all(keys == first for keys in others):  # a fast path for the models of one corpus
        return [range(len(first))] * len(key_lists)
    indices = [{key: row for row, key in enumerate(keys)} for keys in key_lists]
    shared_keys = set(first).intersection(*others)
    return [[index[key] for key in first if key in shared_keys] for index in indices]


def select_rows[Record: Mapping[str, Any]](record: Record, rows: Sequence[int]) -> Record:
    """Return `record` with each of its lists restricted to the indices `rows`."""

    def select_run_rows(run: Record) -> dict[str, Any]:
        return {
            name: [column[row] for row in rows] if isinstance(column, list) else column
            for name, column in run.items()
        }

    return map_item_runs(select_run_rows, record)


def list_averaged_sets(models: WordModels, shared_items: SharedItems) -> list[str]:
    """Return the similarity sets on which at least half of `models` have `shared_items`."""
    return [
        key
        for key, items_by_model in shared_items.items()
        if 2 * len(items_by_model) >= len(models)
        and all(items["in_mean"] for items in items_by_model.values())
        and _has_score(items_by_model.values())
    ]


def find_tuned_sets(models: WordModels) -> set[str]:
    """Return the benchmarks that any of `models` records as `tuned_on`."""
    summaries = (pair for model in models.values() for pair in model.details["benchmarks"].items())
    return {key for key, summary in summaries if summary.get("tuned_on")}


def select_frequency_bin(shared_items: SharedItems, low: int, high: float) -> SharedItems:
    """Return the pairs of `shared_items` whose rarer word has a count in [`low`, `high`)."""
    selected_items: SharedItems = {}
    for key, items_by_model in shared_items.items():
        if count_lists := [items["count"] for items in items_by_model.values() if "count" in items]:
            counts = np.min(count_lists, axis=0)
            rows = np.flatnonzero((counts >= low) & (counts < high)).tolist()
            bin_items = {name: select_rows(items, rows) for name, items in items_by_model.items()}
            if len(rows) >= MIN_PAIRS_PER_BIN and _has_score(bin_items.values()):
                selected_items[key] = bin_items
    return selected_items


def _has_score(item_sets: Iterable[BenchmarkItems]) -> bool:
    return not all(np.isnan(measure_items(items).value) for items in item_sets)

"""The difference between the scores of two sides, A and B, each a list of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.evaluation import intervals
from wordshapes.evaluation.benchmark import number_duplicates
from wordshapes.evaluation.intervals import JackknifeScore
from wordshapes.evaluation.metric import drop_composed_items
from wordshapes.minimal_pairs.score_files import PairScores
from wordshapes.probes.score_files import SentenceScores
from wordshapes.report.results import ProbeScores, WordScores
from wordshapes.report.statistics import words
from wordshapes.report.statistics.probes import (
    find_curve_indices,
    get_choice,
    get_metrics,
    measure_sentences,
)

Bounds = tuple[float, float]
Verdict = Literal["A is higher", "B is higher", "within noise", "too few items", "not tested"]


@dataclass(frozen=True)
class Side:
    mean: float | None  # over runs
    spread: float | None  # the standard deviation over runs, if there are several
    layers: tuple[int, ...] = ()  # the distinct layers of a probe's runs


@dataclass(frozen=True)
class Difference:
    """One row of `wordshapes compare`. The field names are the keys of its `--json` output."""

    metric: str
    items: int
    a: Side
    b: Side
    difference: float | None  # B - A
    over_items: Bounds | None  # the paired interval
    over_seeds: Bounds | None  # Welch's interval
    over_items_and_seeds: Bounds | None
    verdict: Verdict
    scope: Literal["runs", "settings"]  # "runs" if each side has one run
    by_layer: Sequence[Difference] = ()  # for probes: one row for each layer that all runs have

    @property
    def interval(self) -> Bounds | None:
        """The interval that `verdict` is based on."""
        return self.over_items_and_seeds or self.over_items


def compare_models(a: Sequence[WordScores], b: Sequence[WordScores]) -> list[Difference]:
    """Return `b` - `a` on the shared items of each benchmark, and then on the mean of the sets."""
    runs = [run.items for run in (*a, *b)]
    rows, averaged_scores, averaged_items = [], [], []
    for key in (key for key in runs[0] if all(key in run for run in runs)):
        _check_same_setting(f"benchmarks.{key}.kind", [run[key]["kind"] for run in runs])
        shared_items = words.intersect_items([run[key] for run in runs])
        scores, item_count = (
            list(map(words.measure_items, shared_items)),
            len(shared_items[0]["ids"]),
        )
        rows.append(compare_scores(key, item_count, [scores], len(a)))
        if all(items["in_mean"] for items in shared_items) and rows[-1].difference is not None:
            averaged_scores.append(scores)
            averaged_items.append(shared_items[0])
        if all("precision" in items for items in shared_items):
            scores = [intervals.jackknife_proportion(items["precision"]) for items in shared_items]
            rows.append(compare_scores(key + words.PRECISION_SUFFIX, item_count, [scores], len(a)))
    if len(averaged_scores) > 1:
        pair_count = words.count_items(averaged_items)
        rows.append(compare_scores("spearman", pair_count, averaged_scores, len(a)))
    return rows


def compare_known_words(a: Sequence[WordScores], b: Sequence[WordScores]) -> list[Difference]:
    """Return `b` - `a` on the items without a composed word, if every run composes words."""
    if not all(any("composed" in items for items in run.items.values()) for run in (*a, *b)):
        return []

    def drop_composed(run: WordScores) -> WordScores:
        keys = (key for key, items in run.items.items() if items["kind"] != "weat")
        return run._replace(items={key: drop_composed_items(run.items[key]) for key in keys})

    rows = compare_models(list(map(drop_composed, a)), list(map(drop_composed, b)))
    return [replace(row, metric=f"{row.metric}, known words") for row in rows]


def compare_probes(
    a: Sequence[ProbeScores], b: Sequence[ProbeScores], *, by_layer: bool = True
) -> list[Difference]:
    """Return `b` - `a` at the layers chosen on dev and, if `by_layer`, at each shared layer."""
    runs, metrics, rows = [*a, *b], get_metrics(*a, *b), []
    _check_same_setting("punctuation", [run.details["settings"]["punctuation"] for run in runs])
    indices = _find_shared_sentences(runs)

    def compare_records(key: str, records: list[SentenceScores], layers: list[int]) -> Difference:
        shared_items = map(words.select_rows, records, indices, strict=True)
        scores = [measure_sentences(sentences, metrics[key]) for sentences in shared_items]
        return compare_scores(key, len(indices[0]), [scores], len(a), layers)

    by_layer &= all("cells" in run.items for run in runs)  # Release 0.1.0 did not store `cells`.
    for key, metric in metrics.items():
        if not all(metric.column in run.items["probe"] for run in runs):
            continue
        curves, layer_rows = [find_curve_indices(run, key, "layer") for run in runs], []
        for layer in curves[0]:
            if by_layer and all(layer in curve for curve in curves):
                records = [run.items["cells"][curves[i][layer]] for i, run in enumerate(runs)]
                layer_rows.append(compare_records(key, records, [layer] * len(runs)))
        layers = [get_choice(run, key)["layer"] for run in runs]
        row = compare_records(key, [run.items["probe"] for run in runs], layers)
        rows.append(replace(row, by_layer=layer_rows))
    return rows


def _find_shared_sentences(runs: Sequence[ProbeScores]) -> list[Sequence[int]]:
    # The baseline's scores are part of the key, since they depend on which words are punctuation.
    columns = set.intersection(*(set(run.items["left_to_right"]) for run in runs))
    key_lists = []
    for _, items, _ in runs:
        baseline = (items["left_to_right"][column] for column in columns)
        sentences = zip(items["words"], items["gold_heads"], *baseline, strict=True)
        key_lists.append(
            number_duplicates(map(repr, sentences))
        )  # A treebank may repeat a sentence.
    return words.find_shared_rows(key_lists)


def compare_compression(a: Sequence[ProbeScores], b: Sequence[ProbeScores]) -> list[Difference]:
    """Return `b` - `a` for compression, which is one number per run and has no item interval."""
    runs = [*a, *b]
    train_sets = {(r.details["encoder"]["treebank"], r.details["sentences"]["train"]) for r in runs}
    if len(train_sets) > 1:
        return []
    rows, [(_, sentence_count)] = [], train_sets
    for key, metric in get_metrics(*runs).items():
        values = np.array([run.metrics.get(key) for run in runs], float)
        if metric.column not in a[0].items["probe"] and not np.isnan(values).any():
            scores = [JackknifeScore("difference", value, np.zeros(0)) for value in values]
            layers = [get_choice(run, key)["layer"] for run in runs]
            row = compare_scores(key, sentence_count, [scores], len(a), layers)
            rows.append(replace(row, verdict="not tested"))
    return rows


def compare_minimal_pairs(a: Sequence[PairScores], b: Sequence[PairScores]) -> list[Difference]:
    """Return `b` - `a` in accuracy on their shared pairs, in all and for each paradigm."""
    runs = [run.items for run in (*a, *b)]
    keys = [number_duplicates(map(repr, zip(r["good"], r["bad"], strict=True))) for r in runs]
    runs = list(map(words.select_rows, runs, words.find_shared_rows(keys), strict=True))
    paradigms = runs[0]["paradigm"]
    masks = {"accuracy": np.ones(len(paradigms), bool)}
    if len(set(paradigms)) > 1:
        masks |= {
            f"accuracy, {name}": np.equal(paradigms, name) for name in dict.fromkeys(paradigms)
        }
    rows = []
    for label, mask in masks.items():
        scores = [intervals.jackknife_proportion(np.array(run["correct"])[mask]) for run in runs]
        rows.append(compare_scores(label, int(mask.sum()), [scores], len(a)))
    return rows


def _check_same_setting(setting: str, values: Sequence[str]) -> None:
    if len(distinct_values := dict.fromkeys(values)) > 1:
        raise UserError(
            f"these scores are not comparable: `{setting}` is {' and '.join(distinct_values)}. "
            "Score both with the same value."
        )


def compare_scores(
    metric: str,
    item_count: int,
    sets: list[list[JackknifeScore]],
    a_count: int = 1,
    layers: Sequence[int] = (),
) -> Difference:
    """Return B - A for the mean of `sets`. The first `a_count` scores and `layers` are of A."""
    paired_scores = (
        intervals.jackknife_difference(runs[:a_count], runs[a_count:]) for runs in sets
    )
    value, low, high = intervals.estimate_interval(*paired_scores)
    a, b = np.split(np.mean([[run.value for run in runs] for runs in sets], axis=0), [a_count])
    by_items = None if low is None or high is None else (low, high)
    by_seeds = None if value is None else intervals.compute_welch_interval(a, b)
    joint = intervals.compute_joint_interval(sets, a_count) if by_items and by_seeds else None
    verdict: Verdict
    if (bounds := joint or by_items) is None:
        verdict = "too few items"
    elif bounds[0] <= 0 <= bounds[1]:
        verdict = "within noise"
    else:
        verdict = "B is higher" if bounds[0] > 0 else "A is higher"
    scope: Literal["runs", "settings"] = "runs" if len(a) == len(b) == 1 else "settings"
    sides = _summarize_side(a, layers[:a_count]), _summarize_side(b, layers[a_count:])
    return Difference(metric, item_count, *sides, value, by_items, by_seeds, joint, verdict, scope)


def _summarize_side(scores: np.ndarray, layers: Sequence[int]) -> Side:
    mean = None if np.isnan(scores).any() else float(scores.mean())
    deviation = None if mean is None or len(scores) == 1 else float(scores.std(ddof=1))
    return Side(mean, deviation, tuple(sorted(set(layers))))

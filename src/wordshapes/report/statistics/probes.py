"""Scores and intervals of probes. A probe may lack any task, and so any metric."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from wordshapes.evaluation.intervals import (
    Estimate,
    JackknifeScore,
    estimate_interval,
    jackknife_correlation,
    jackknife_proportion,
)
from wordshapes.probes.registry import get_probe_metrics, load_task_classes
from wordshapes.probes.score_files import BreakdownRow, GridCell, SentenceScores
from wordshapes.probes.task import SPEARMAN_LENGTHS, Metric
from wordshapes.report.results import Probes, ProbeScores
from wordshapes.report.statistics.words import select_rows

Axis = Literal["layer", "rank"]
AXES: tuple[Axis, ...] = ("layer", "rank")
OTHER_AXIS: dict[Axis, Axis] = {"layer": "rank", "rank": "layer"}
RANKING_METRICS = ("las", "uas", "uuas")  # in order of preference
PRIMARY_METRICS = (*RANKING_METRICS, "upos")  # The page shows these first.


def get_metrics(*probes: ProbeScores) -> dict[str, Metric]:
    """Return the metrics of the default tasks and of the label tasks of `probes`, by key."""
    return get_probe_metrics(task for probe in probes for task in probe.details["chosen"])


def select_metrics(*probes: ProbeScores, controls: bool = False) -> dict[str, Metric]:
    """Return the metrics that any of `probes` has: of control tasks if `controls`, else others."""
    return {
        key: metric
        for key, metric in get_metrics(*probes).items()
        if metric.is_control == controls and any(key in probe.metrics for probe in probes)
    }


def select_ranking_metric(probes: Collection[ProbeScores]) -> str:
    """Return the first of RANKING_METRICS that all `probes` have, or the first probe's first."""
    common_metrics = (
        key for key in RANKING_METRICS if all(key in probe.metrics for probe in probes)
    )
    return next(common_metrics, next(iter(next(iter(probes)).metrics)))


def list_main_metrics(probe: ProbeScores) -> list[str]:
    """Return, for each task of `probe`, the metric that selected its layer."""
    task_classes = load_task_classes(probe.details["chosen"])
    return [next(iter(task_classes[task].metrics)) for task in probe.details["chosen"]]


def group_by_test_set(probes: Probes) -> list[dict[str, ProbeScores]]:
    """Return `probes` in groups that have the same test sentences, punctuation and labels."""
    groups: dict[str, dict[str, ProbeScores]] = {}
    columns = [c for m in get_probe_metrics().values() for c in (m.column, m.denominator or "")]
    for name, (_, items, details) in probes.items():
        # The baselines of label tasks are excluded, since only some probes have them.
        baselines = [
            [scores.get(column) for column in columns] for scores in items["baselines"].values()
        ]
        test_set = items["words"], baselines, details["settings"]["punctuation"]
        groups.setdefault(repr((test_set, details["encoder"]["treebank"])), {})[name] = probes[name]
    return list(groups.values())


def get_choice(probe: ProbeScores, key: str) -> GridCell:
    """Return the layer and rank that `probe` selected on dev for the task of the metric `key`."""
    return probe.details["chosen"][_find_task(probe, key)]


def find_curve_indices(probe: ProbeScores, key: str, axis: Axis) -> dict[int, int]:
    """Return `probe`'s grid index for each value of `axis`, the other axis as chosen for `key`."""
    if not (choice := probe.details["chosen"].get(_find_task(probe, key))):
        return {}
    fixed_axis, grid = OTHER_AXIS[axis], enumerate(probe.details["grid"])
    return dict(
        sorted((point[axis], i) for i, point in grid if point[fixed_axis] == choice[fixed_axis])
    )


def _find_task(probe: ProbeScores, key: str) -> str:
    """Return the task of the metric `key`, or "" if that is a label task that `probe` lacks."""
    task_classes = load_task_classes(probe.details["chosen"])
    return next((name for name, task in task_classes.items() if key in task.metrics), "")


def measure_sentences(sentences: SentenceScores, metric: Metric) -> JackknifeScore:
    """Return the score of `sentences` under `metric`, with its jackknife terms."""
    if not metric.is_correlation:
        score = jackknife_proportion(
            sentences[metric.column], sentences[metric.denominator] if metric.denominator else 1
        )
        return score._replace(scale="difference") if metric.is_signed else score
    rows = np.flatnonzero(np.isin(sentences["length"], SPEARMAN_LENGTHS)).tolist()
    selected_sentences = select_rows(sentences, rows)
    return jackknife_correlation(
        lambda mask: metric.aggregate_scores(selected_sentences, mask.astype(float)), len(rows)
    )


def compute_score(probe: ProbeScores, key: str, baseline: str | None = None) -> float:
    """Return the unrounded score of `probe` or its `baseline` under the metric `key`, or NaN."""
    sentences = probe.items["baselines"][baseline] if baseline else probe.items["probe"]
    metric = get_metrics(probe).get(key)
    if metric is None or metric.column not in sentences:
        return np.nan
    return measure_sentences(sentences, metric).value


def find_best_baseline(probe: ProbeScores, key: str) -> tuple[str, float] | None:
    """Return the name and score of the best baseline of `probe` under the metric `key`."""
    scores = ((name, compute_score(probe, key, name)) for name in probe.items["baselines"])
    defined_scores = [(name, score) for name, score in scores if not np.isnan(score)]
    return max(defined_scores, key=lambda pair: pair[1], default=None)


def estimate_metric(
    metric: Metric, sentences: SentenceScores, recorded_score: float | None = None
) -> Estimate | None:
    """Return `metric` over `sentences`. If they lack it, return `recorded_score` alone."""
    if metric.column in sentences:
        return estimate_interval(measure_sentences(sentences, metric))
    return None if recorded_score is None else Estimate(recorded_score, None, None)


def estimate_macro_average(metric: Metric, sentences: SentenceScores) -> Estimate | None:
    """Return `metric` with all `sentences` weighted equally, or None if they lack it."""
    if not metric.denominator or metric.column not in sentences:
        return None
    correct_counts, totals = np.array([sentences[metric.column], sentences[metric.denominator]])
    return estimate_interval(jackknife_proportion(correct_counts[totals > 0] / totals[totals > 0]))


def estimate_curve(probe: ProbeScores, key: str, axis: Axis) -> dict[int, Estimate]:
    """Return the test score of `probe` under the metric `key`, for each value of `axis`."""
    if not (task := _find_task(probe, key)):
        return {}
    metric, curve = get_metrics(probe)[key], {}
    for x, index in find_curve_indices(probe, key, axis).items():
        recorded_score = probe.details["grid"][index]["test"].get(key)
        if estimate := estimate_metric(metric, probe.items["cells"][index], recorded_score):
            curve[x] = estimate
    # The relation task has no rank, but LAS still varies with the rank of the probe for heads.
    has_rank = len(set(curve.values())) > 1 or load_task_classes([task])[task]().has_rank
    return curve if axis == "layer" or has_rank else {}


def estimate_breakdown(categories: list[BreakdownRow]) -> dict[str, Estimate]:
    """Return the fraction of correct items in each of `categories`, by its label."""
    return {
        c["label"]: estimate_interval(jackknife_proportion(c["right"], c["out_of"]))
        for c in categories
    }

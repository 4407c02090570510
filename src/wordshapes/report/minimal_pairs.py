"""The findings, tables and figures of minimal pairs and their interventions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wordshapes.evaluation.intervals import Estimate, estimate_interval, jackknife_proportion
from wordshapes.minimal_pairs.score_files import (
    CLASS_MEAN,
    CONTROL,
    PROBE,
    WHOLE,
    PairScores,
    measure_effect,
)
from wordshapes.plotting.figures import COLORS, GRAY, PAGE_WIDTH, SvgFigure, render_svg
from wordshapes.probes.registry import load_task_classes
from wordshapes.report.figures.curves import draw_dot_plot
from wordshapes.report.figures.gallery import Gallery, assign_styles
from wordshapes.report.results import Results
from wordshapes.report.statistics import probes as probe_statistics
from wordshapes.report.statistics.differences import Difference, compare_scores
from wordshapes.report.statistics.words import average_scores
from wordshapes.report.tables.cells import Cell, Row, Score, format_cell
from wordshapes.report.tables.probes import build_curve_cells
from wordshapes.report.tables.table import Table
from wordshapes.report.text import format_layers, format_score

# The label, color and marker of each kind of subspace.
_STYLES = {
    PROBE: ("probe", COLORS[0], "o"),
    CLASS_MEAN: ("class means", COLORS[1], "s"),
    WHOLE: ("whole vector", COLORS[2], "^"),
    CONTROL: ("random control", GRAY, "x"),
}
_EFFECT_NAMES = {"interchange": "recovery", "ablation": "accuracy drop"}
_CAPTIONS = {
    "interchange": "The changed word of the bad sentence gets the good word's state, in one "
    "subspace. A recovery of 1 means that this gives what follows its full probability.",
    "ablation": "Every word's state is replaced by the mean, in one subspace. The drop is the "
    "intact accuracy minus the accuracy then.",
}
_CONTROL_NOTE = (
    " The control is the mean of three random subspaces, with the probe's rank and the states' "
    "covariance. Intervals are 95%, with no correction for the number of layers."
)


class LayerEffect(NamedTuple):
    estimate: Estimate
    seed_deviation: float | None
    over_control: Difference  # Side A is the control.


def measure_layers(
    scores: PairScores, intervention: str, paradigm: str | None = None
) -> dict[str, dict[int, LayerEffect]]:
    """Return the effects of `intervention` by kind and layer, on `paradigm` or on all pairs."""
    effects = scores.details["effects"][intervention]
    mask = np.array([paradigm in (None, scores.items["paradigm"][i]) for i in effects["pairs"]])
    curves: dict[str, dict[int, LayerEffect]] = {k: {} for k in _STYLES if k in effects["changes"]}
    for index, layer in enumerate(scores.details["settings"]["layers"]):
        controls = measure_effect(effects, CONTROL, index, mask)
        for kind, curve in curves.items():
            runs = measure_effect(effects, kind, index, mask)
            difference = compare_scores(kind, mask.sum(), [controls + runs], len(controls))
            mean = estimate_interval(average_scores(runs))
            curve[layer] = LayerEffect(mean, difference.b.spread, difference)
    return curves


def summarize_pairs(scores: PairScores) -> str:
    """Return the accuracy of `scores`, and where each intervention exceeds its control."""
    settings, correct = scores.details["settings"], scores.items["correct"]
    accuracy = Score(estimate_interval(jackknife_proportion(correct)))
    text = (
        f"{settings['encoder']} prefers the acceptable sentence in {sum(correct):,} of "
        f"{len(correct):,} pairs: an accuracy of {format_cell(accuracy)} {accuracy.interval_text}, "
        "where chance is 0.5."
    )
    for intervention, effects in scores.details["effects"].items():
        curves, effect_name = measure_layers(scores, intervention), _EFFECT_NAMES[intervention]
        text += (
            f" {intervention.title()} for {settings['task']}, on {len(effects['pairs']):,} pairs:"
        )
        if _is_undefined(curves):
            text += " the changed word has no clear effect on what follows."
            continue
        for kind, subject in (
            (PROBE, "the probe's subspace"),
            (CLASS_MEAN, "The class means' subspace"),
        ):
            if kind in curves:
                text += f" {subject} {_describe_curve(curves[kind], effect_name)}."
    return text


def _is_undefined(curves: dict[str, dict[int, LayerEffect]]) -> bool:
    return any(effect.estimate.value is None for effect in curves[PROBE].values())


def _describe_curve(curve: dict[int, LayerEffect], effect_name: str) -> str:
    layers = [k for k, effect in curve.items() if effect.over_control.verdict == "B is higher"]
    if not layers:
        if all(effect.over_control.verdict == "too few items" for effect in curve.values()):
            return "cannot be compared with a random one on so few pairs"
        return "has an effect that is no larger than a random control's, at any layer"
    best_layer = max(layers, key=lambda layer: curve[layer].estimate.value or 0)
    difference = curve[best_layer].over_control
    text = (
        f"has a larger effect than a random control at {format_layers(layers)}. Its {effect_name} "
        f"is highest at layer {best_layer}: {format_score(difference.b.mean or 0)}, against "
        f"{format_score(difference.a.mean or 0)}"
    )
    if other_layers := curve.keys() - set(layers):
        text += f". At {format_layers(other_layers)}, it is no larger than the control's"
    return text


def build_blocks(results: Results) -> Iterator[Table | Gallery | SvgFigure]:
    """Yield the page blocks of the minimal pairs in `results`."""
    entries = results.minimal_pairs
    yield (table := _build_accuracy_table(entries))
    yield draw_dot_plot(table, "accuracy", assign_styles(list(entries)), "Accuracy at a glance")
    for name, scores in entries.items():
        for intervention, effects in scores.details["effects"].items():
            settings = scores.details["settings"]
            probe, task = results.probes[settings["probe"]], settings["task"]
            key, metric = next(iter(load_task_classes([task])[task].metrics.items()))
            decoding = build_curve_cells(probe, key, "layer")
            baseline = probe_statistics.find_best_baseline(probe, key)
            curves, stem = measure_layers(scores, intervention), f"{intervention}.{name}"
            if _is_undefined(curves):  # The findings say why.
                continue
            title, caption = f"{intervention.title()} in {name}", _CAPTIONS[intervention]
            caption += _CONTROL_NOTE
            figure = _draw_layers(metric.title, decoding, baseline, intervention, curves)
            yield Gallery(title, caption, [render_svg(stem, "", "", figure)])

            header = ["layer", metric.title, *_list_headings(curves)]
            rows: list[Row] = [
                [layer, decoding[layer], *_build_cells(curves, layer)]
                for layer in settings["layers"]
            ]
            caption = f"The probe's test score, and the {_EFFECT_NAMES[intervention]}. {caption}"
            yield Table(stem, f"{title}, by layer", caption, header, rows)
            paradigms = dict.fromkeys(scores.items["paradigm"][i] for i in effects["pairs"])
            rows = []
            for paradigm in paradigms if len(paradigms) > 1 else ():
                curves = measure_layers(scores, intervention, paradigm)
                rows += [[paradigm, k, *_build_cells(curves, k)] for k in settings["layers"]]
            header = ["paradigm", "layer", *_list_headings(curves)]
            title, caption = f"{title}, by paradigm", _CAPTIONS[intervention] + _CONTROL_NOTE
            yield Table(f"{stem}.paradigms", title, caption, header, rows, is_collapsed=True)


def _build_accuracy_table(entries: Mapping[str, PairScores]) -> Table:
    """Entries share a row only if they have the same pairs for its paradigm."""
    cells: dict[tuple[str, tuple], dict[str, Score]] = {}
    for name, (_, items, _) in entries.items():
        paradigms = dict.fromkeys(items["paradigm"])
        groups = {p: np.flatnonzero(np.equal(items["paradigm"], p)) for p in paradigms}
        if len(groups) > 1:
            groups = {"all paradigms": np.arange(len(items["good"]))} | groups
        for label, rows in groups.items():
            pairs = tuple((items["good"][row], items["bad"][row]) for row in rows)
            accuracy = jackknife_proportion(np.take(items["correct"], rows))
            cells.setdefault((label, pairs), {})[name] = Score(estimate_interval(accuracy))
    table_rows: list[Row] = [
        [label, len(pairs), *map(row.get, entries)] for (label, pairs), row in cells.items()
    ]
    caption = (
        "The fraction of pairs whose acceptable sentence has the higher log probability, or a "
        "masked model's pseudo-log-likelihood, with a 95% interval. Chance is 0.5."
    )
    header = ["paradigm", "items", *entries]
    return Table("minimal-pairs", "Accuracy by paradigm", caption, header, table_rows)


def _list_headings(curves: Mapping[str, object]) -> list[str]:
    tested_labels = [_STYLES[kind][0] for kind in (PROBE, CLASS_MEAN) if kind in curves]
    return [*(_STYLES[kind][0] for kind in curves), *(f"{s} − control" for s in tested_labels)]


def _build_cells(curves: dict[str, dict[int, LayerEffect]], layer: int) -> list[Cell]:
    cells: list[Cell] = [
        Score(c[layer].estimate, seed_deviation=c[layer].seed_deviation if kind == PROBE else None)
        for kind, c in curves.items()
    ]
    for row in (curves[kind][layer].over_control for kind in (PROBE, CLASS_MEAN) if kind in curves):
        cells.append(Score(Estimate(row.difference, *(row.over_items_and_seeds or (None, None)))))
    return cells


def _draw_layers(
    metric_title: str,
    decoding: dict[int, Score],
    baseline: tuple[str, float] | None,
    intervention: str,
    curves: dict[str, dict[int, LayerEffect]],
) -> Figure:
    figure = Figure((PAGE_WIDTH / 2, 4.8), dpi=72, layout="constrained")
    decoding_axes, effect_axes = figure.subplots(2, sharex=True, height_ratios=[2, 3])
    estimates = {layer: score.estimate for layer, score in decoding.items()}
    _draw_estimates(decoding_axes, estimates, "", *_STYLES[PROBE][1:])
    if baseline:
        decoding_axes.axhline(baseline[1], color=GRAY, ls="--", lw=1, label=baseline[0])
    decoding_axes.set(title="What the probe decodes", ylabel=metric_title)
    for kind, curve in curves.items():
        estimates = {layer: effect.estimate for layer, effect in curve.items()}
        _draw_estimates(effect_axes, estimates, *_STYLES[kind])
    effect_axes.set(title="What the model uses", ylabel=_EFFECT_NAMES[intervention], xlabel="layer")
    effect_axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _draw_estimates(
    axes: Axes, estimates: dict[int, Estimate], label: str, color: str, marker: str
) -> None:
    values, lows, highs = np.array(list(estimates.values()), float).T
    axes.plot(list(estimates), values, label=label, color=color, marker=marker)
    axes.vlines(list(estimates), lows, highs, color=color, alpha=0.5)
    axes.grid(True, axis="y")

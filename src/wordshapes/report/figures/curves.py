"""Plots of scores: dot plots, and curves by epoch, layer and rank. Each is half a page wide."""

from collections.abc import Iterator, Mapping
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wordshapes.evaluation.score_files import ModelScores
from wordshapes.plotting.figures import GRAY, LABEL_SIZE, PAGE_WIDTH, SvgFigure, render_svg
from wordshapes.probes.registry import get_probe_metrics
from wordshapes.report.figures.gallery import Gallery, Styles
from wordshapes.report.results import EncoderScores, Probes, list_seed_runs
from wordshapes.report.statistics import probes as statistics
from wordshapes.report.statistics.probes import OTHER_AXIS, PRIMARY_METRICS, Axis
from wordshapes.report.statistics.words import FREQUENCY_SUFFIX, PATTERN_SUFFIX
from wordshapes.report.tables.cells import NO_SCORE, Cell, Score
from wordshapes.report.tables.table import Table
from wordshapes.report.text import CONTROLS_NOTE

Curve = Mapping[Any, float | None]  # y by x

_LINE_HEIGHT = 0.085  # in inches; each dot has one line
_HEADING_LINES, _MAX_FIGURE_LINES = 3.3, 86
_BAND_STYLE: dict[str, Any] = {"size": LABEL_SIZE, "va": "center", "weight": "bold"}
_LEGEND_WIDTH = 60  # in characters


def draw_dot_plot(table: Table, x_label: str, styles: Styles, title: str = "") -> Gallery:
    """Plot `table` with a band for each row, and a dot for each column that is in `styles`."""
    columns: dict[str, Any] = dict(zip(table.header, table.columns, strict=False))
    series = [name for name in styles if any(map(_has_value, columns.get(name, ())))]
    labels = [str(row[0]) for row in table.rows]
    # A baseline's row follows its benchmark's row, and is drawn as a line in that row's band.
    baseline_rows = {row for row, label in enumerate(labels) if FREQUENCY_SUFFIX in label}
    band_rows = [
        row
        for row in range(len(labels))
        if row not in baseline_rows
        and PATTERN_SUFFIX not in labels[row]
        and any(_has_value(columns[name][row]) for name in series)
    ]
    band_height, figures = len(series) + _HEADING_LINES, []  # in lines
    figure_count = min(ceil(len(band_rows) * band_height / _MAX_FIGURE_LINES), len(band_rows))
    for number, rows in enumerate(np.array_split(band_rows, figure_count) if band_rows else (), 1):
        figure, axes = _create_unsized_figure()
        for band, row in enumerate(rows):
            top, label = band * band_height, labels[row]
            label = f"{table.header[0]} {label}" if label[0].isdecimal() else label
            label += f" ({columns['items'][row]:,} items)"
            axes.text(0.01, top + 1.3, label, transform=axes.get_yaxis_transform(), **_BAND_STYLE)
            if row + 1 in baseline_rows:
                cells = (columns[name][row + 1] for name in series)
                xs = sorted({c.estimate.value for c in cells if _has_value(c)})  # one per corpus
                axes.vlines(xs, top + _HEADING_LINES - 1, top + band_height, GRAY, "--", lw=1)
            if band % 2 == 0:
                axes.axhspan(top, top + band_height, color="#f3f4f6", zorder=0, linewidth=0)
        for index, name in enumerate(series):
            ys = np.arange(len(rows)) * band_height + _HEADING_LINES + index - 0.2
            _draw_dots(axes, ys, [columns[name][row] or NO_SCORE for row in rows], name, styles)
        axes.set(ylim=(len(rows) * band_height, 0), yticks=[], xlabel=x_label)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.spines.left.set_visible(False)
        axes.grid(axis="x")
        _apply_layout(figure, len(rows) * band_height * _LINE_HEIGHT, left=0.15)
        figures.append(render_svg(table.name + f".{number}" * (number > 1), "", "", figure))
    caption = "Bars are 95% intervals."
    caption += " A dashed line is the baseline “commoner word”." * bool(baseline_rows)
    scores = [cell for name in series for cell in columns[name] if _has_value(cell)]
    if any(score.seed_deviation for score in scores):
        caption += " A thick bar is the mean ± the standard deviation over seeds."
    if any(score.has_low_coverage for score in scores):
        caption += " A point is hollow if the model knows under a fifth of the items."
    return Gallery(title or table.title, caption, figures)


def _has_value(cell: Cell) -> bool:
    return isinstance(cell, Score) and cell.estimate.value is not None


def _draw_dots(axes: Axes, ys: np.ndarray, scores: list[Score], name: str, styles: Styles) -> None:
    values, lows, highs = np.array([score.estimate for score in scores], float).T
    style: dict[str, Any] = styles[name] | {"linestyle": "", "markersize": 5}
    axes.hlines(ys, lows, highs, color=style["color"])
    for y, value, score in zip(ys, values, scores, strict=True):
        if sd := score.seed_deviation:
            axes.hlines(y, value - sd, value + sd, color=style["color"], linewidth=5, alpha=0.4)
    axes.plot(values, ys, label=name, **style)
    is_hollow = [score.has_low_coverage for score in scores]
    axes.plot(values[is_hollow], ys[is_hollow], markerfacecolor="white", **style)


def draw_training_curves(models: Mapping[str, ModelScores], styles: Styles) -> Iterator[SvgFigure]:
    """Yield the loss and the similarity score of `models` by epoch, in `styles`."""
    if losses := {name: loss for name, m in models.items() if len(loss := m.details["loss"]) > 1}:
        row_count, column_count = ceil(len(losses) / 2), min(len(losses), 2)
        figure = Figure((PAGE_WIDTH / 2, 0.3 + 1.5 * row_count), dpi=72, layout="constrained")
        for number, (name, loss) in enumerate(losses.items(), 1):
            axes = figure.add_subplot(row_count, column_count, number, title=name)
            _draw_curve(axes, dict(enumerate(loss, 1)), name, styles)
        figure.supxlabel("epoch", size=10)
        caption = "Each kind of model has its own objective, so the scales differ."
        yield render_svg("loss", "Training loss", caption, figure)

    curves = {
        name: dict(enumerate(scores, 1))
        for name, model in models.items()
        if any(scores := model.details["by_epoch"].get("spearman", []))
    }
    if curves:
        figure = _draw_similarities(curves, "epoch", styles)
        caption = "The mean over the similarity sets, for models with snapshots: true."
        yield render_svg("by-epoch", "Similarity by epoch", caption, figure)


def draw_encoder_curves(encoders: dict[str, EncoderScores], styles: Styles) -> Iterator[SvgFigure]:
    """Yield the similarity score of `encoders` by layer, in `styles`."""
    curves = {
        name: dict(zip(details["layers"], details["by_layer"]["spearman"], strict=True))
        for name, (metrics, _, details) in encoders.items()
        if len(details["layers"]) > 1 and metrics["spearman"] is not None
    }
    if curves:
        caption = "The mean over the similarity sets, with each word encoded alone."
        figure = _draw_similarities(curves, "layer", styles)
        yield render_svg("similarity-by-layer", "Encoders by layer", caption, figure)


def _draw_similarities(curves: Mapping[str, Curve], x_label: str, styles: Styles) -> Figure:
    figure, axes = _create_unsized_figure()
    for name, curve in curves.items():
        _draw_curve(axes, curve, name, styles)
    axes.set(xlabel=x_label, ylabel="mean Spearman")
    _apply_layout(figure, 2.2, left=0.85)
    return figure


def draw_probe_curves(probes: Probes, axis: Axis, styles: Styles) -> Iterator[Gallery]:
    """Yield the primary, other and control scores of `probes` along `axis`, in `styles`."""
    caption = (
        f"Test scores at the {OTHER_AXIS[axis]} chosen on dev. A band is a 95% interval, and a "
        f"ring marks the {axis} chosen on dev."
    )
    if any(len(list_seed_runs(probe)) > 1 for probe in probes.values()):
        caption += " A thin line is one seed, and a thick one is the mean."
    metrics = statistics.select_metrics(*probes.values())
    if "las" in metrics:
        caption += (
            f" Here a score of relations uses the tree from the same {axis}. The table of probe "
            "scores uses the best tree, so it can differ."
        )
    default_metrics = get_probe_metrics()  # A label task is primary, since the user asked for it.
    primary_metrics = [
        key
        for key in metrics
        if key in PRIMARY_METRICS or key not in default_metrics or len(metrics) <= 4
    ]
    for title, keys, text in (
        ("Probes", primary_metrics, caption),
        ("Other scores", [key for key in metrics if key not in primary_metrics], caption),
        ("Controls", statistics.select_metrics(*probes.values(), controls=True), CONTROLS_NOTE),
    ):
        figures = filter(None, (_draw_probe_metric(probes, key, axis, styles) for key in keys))
        yield Gallery(
            f"{title} by {axis}", text, list(figures), is_collapsed=keys is not primary_metrics
        )


def _draw_probe_metric(probes: Probes, key: str, axis: Axis, styles: Styles) -> SvgFigure | None:
    curves = {n: c for n, p in probes.items() if (c := statistics.estimate_curve(p, key, axis))}
    depths = {probes[name].details["model_layers"] for name in curves if len(curves[name]) > 1}
    if not depths:
        return None
    is_relative = axis == "layer" and len(depths) > 1
    figure, axes = _create_unsized_figure()
    for name, curve in curves.items():
        probe, color = probes[name], styles[name]["color"]
        xs = np.divide(list(curve), max(probe.details["model_layers"], 1) if is_relative else 1)
        values, lows, highs = np.array(list(curve.values()), float).T
        _draw_curve(axes, dict(zip(xs, values, strict=True)), name, styles)
        runs = list_seed_runs(probe)
        for run in runs if len(runs) > 1 else ():
            run_values = [e.value for e in statistics.estimate_curve(run, key, axis).values()]
            if len(run_values) == len(xs):
                axes.plot(xs, np.array(run_values, float), ".-", color=color, lw=0.5, ms=2)
        if len(curve) == 1:  # such as a static encoder, which has one layer
            axes.vlines(xs, lows, highs, color=color)
            continue
        axes.fill_between(xs, lows, highs, color=color, alpha=0.15, linewidth=0)
        is_best = np.equal(list(curve), statistics.get_choice(probe, key)[axis])
        if key not in statistics.list_main_metrics(probe):  # LAS may combine two layers' probes.
            is_best &= np.isclose(values, np.float64(probe.metrics.get(key)), atol=1e-4)
        axes.plot(xs[is_best], values[is_best], "o", color=color, markersize=10, fillstyle="none")
    # Probes of different treebanks have different baselines, and then none is drawn.
    baselines = {statistics.find_best_baseline(probes[name], key) for name in curves}
    if len(baselines) == 1 and (baseline := baselines.pop()):
        axes.axhline(baseline[1], color=GRAY, linestyle="--", linewidth=1, label=baseline[0])
    if axis == "rank":
        ranks = sorted(set().union(*curves.values()))
        ticks = [rank for rank in ranks if len(ranks) < 6 or rank.bit_count() == 1] or ranks
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.minorticks_off()
    elif is_relative:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.margins(y=0.08)
    axes.set(
        title=statistics.get_metrics(*probes.values())[key].title,
        xlabel="relative depth" if is_relative else axis,
    )
    _apply_layout(figure, 1.9, top=0.3)
    return render_svg(f"by-{axis}-{key}", "", "", figure)


def _draw_curve(axes: Axes, curve: Curve, name: str, styles: Styles) -> None:
    ys = np.array(list(curve.values()), float)
    axes.plot(list(curve), ys, markevery=ceil(len(curve) / 25), label=name, **styles[name])
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.grid(True, axis="y")


def _create_unsized_figure() -> tuple[Figure, Axes]:
    """Return a figure for `_apply_layout`, which is twice as fast as a layout engine."""
    figure = Figure(dpi=72)
    return figure, figure.add_subplot()


def _apply_layout(figure: Figure, axes_height: float, left: float = 0.7, top: float = 0.08) -> None:
    """Size `figure` for `axes_height` and the margins, all in inches, with the legend below."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    column_count = max(_LEGEND_WIDTH // (max(map(len, labels)) + 5), 1)
    figure.legend(handles, labels, loc="lower center", ncols=column_count, borderaxespad=0)
    bottom = 0.55 + 0.19 * ceil(len(labels) / column_count)
    width, height = PAGE_WIDTH / 2, bottom + axes_height + top
    figure.set_size_inches(width, height)
    figure.subplots_adjust(left / width, bottom / height, 1 - 0.15 / width, 1 - top / height)

"""The summary, tables and figure of a contrast."""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from math import ceil
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from wordshapes.contrasts.score_files import ContrastScores, TrajectoryPoint, describe_exact_test
from wordshapes.evaluation.intervals import Estimate
from wordshapes.plotting.figures import COLORS, TEXT_COLOR, SvgFigure, create_figure, render_svg
from wordshapes.plotting.labels import label_points
from wordshapes.report.tables.cells import Cell, Probability, Row, Score
from wordshapes.report.tables.table import Table
from wordshapes.report.text import join_names

MAX_LABELS, MAX_POINTS = 10, 1200  # in the figure
WORDS_PER_FIGURE = 4  # More trajectories would overlap.


class Notice(NamedTuple):
    """A paragraph that replaces an empty table."""

    title: str
    text: str


def summarize_contrast(contrast: ContrastScores) -> str:
    """Return a summary of `contrast`: its discovery count and its five top-ranked words."""
    metrics, _, details = contrast
    groups = join_names([f"{g['label']} ({g['documents']:,} documents)" for g in details["groups"]])
    max_q, count = details["settings"]["rate"], metrics["words_different"]
    text = (
        f"Of {metrics['words_tested']:,} words tested, {count:,} {'is' if count == 1 else 'are'} "
        f"used differently in {groups}, at a false discovery rate of {100 * max_q:g}%."
    )
    if "min_q" in details:
        text += f" {describe_exact_test(details['min_q'])}"
    top_words = [f"“{record['word']}”" for record in details["top"][:5] if record["q"] <= max_q]
    return text + (f" The clearest: {join_names(top_words)}." if top_words else "")


def build_blocks(name: str, contrast: ContrastScores) -> Iterator[Notice | Table | SvgFigure]:
    """Yield the page blocks of `contrast`, whose entry is `name`."""
    if not contrast.metrics["words_different"]:
        yield Notice(f"No word differs in {name}", summarize_contrast(contrast))
    yield _draw_contrast(name, contrast)
    if points := contrast.details.get("trajectories"):
        yield from _build_trajectory_blocks(name, points)

    records, max_q = contrast.details["top"], contrast.details["settings"]["rate"]
    labels, stem = [group["label"] for group in contrast.details["groups"]], f"contrast.{name}"
    header = ["word", "z", "q", "effect", *(f"count in {label}" for label in labels)]
    header += [f"near in {label}" for label in labels]
    rows: list[Row] = []
    for record in records:
        numbers: list[Cell] = [record["z"], Probability(record["q"]), record["effect"]]
        rows.append([record["word"], *numbers, *record["counts"], *map(", ".join, record["near"])])
    count = sum(record["q"] <= max_q for record in records)  # q is nondecreasing.
    caption = (
        "The most different word is first. z is how far the difference is above chance, in "
        "standard deviations. q is the false discovery rate of a list that ends at this word. An "
        "effect of 0 means the same contexts, and 1 means contexts as different as those of two "
        "unrelated words."
    )
    yield Table(stem, f"Words that differ in {name}", caption, header, rows[:count])

    title = f"The highest z among the words that are within noise in {name}"
    caption = f"These are not discoveries: each has a q above {max_q:g}."
    yield Table(f"{stem}.within-noise", title, caption, header, rows[count:], is_collapsed=True)

    rows = [
        [record["word"], label, line]
        for record in records
        for label, lines in zip(labels, record["lines"], strict=True)
        for line in lines
    ]
    yield _build_line_table(stem, f"The words of {name} in context", rows)


def _build_trajectory_blocks(
    name: str, points: list[TrajectoryPoint]
) -> Iterator[Table | SvgFigure]:
    stem, title = f"contrast.{name}.trajectories", f"Trajectories in {name}"
    caption = (
        f"The distance of a word's contexts from those in {points[0]['group']}, with a 95% "
        "interval. 0 means the same contexts, and 1 means those of two unrelated words."
    )
    curves = [list(curve) for _, curve in groupby(points, lambda point: point["word"])]
    curves = [curve for curve in curves if any(point["high"] for point in curve)]
    for number, batch in enumerate(batched(curves, WORDS_PER_FIGURE, strict=False), 1):
        yield render_svg(f"{stem}.{number}", title, caption, _draw_trajectories(batch))

    rows: list[Row] = []
    for point in points:
        distance = Score(Estimate(point["distance"], point["low"], point["high"]))
        neighbors = ", ".join(point["neighbors"] or [])
        if point["count"] is None:
            neighbors = "(not in the model or the texts)"
        rows.append([point["word"], point["group"], point["count"], distance, neighbors])
    caption += " A dash means that the word is in too few documents of this group or the first."
    yield Table(stem, title, caption, ["word", "group", "count", "distance", "neighbors"], rows)
    examples = ((point, line) for point in points for line in point["lines"] or [])
    rows = [[point["word"], point["group"], line] for point, line in examples]
    yield _build_line_table(stem, f"The trajectories of {name} in context", rows)


def _build_line_table(stem: str, title: str, rows: list[Row]) -> Table:
    caption = "A few lines from each group. The word is in [brackets]."
    header = ["word", "group", "line"]
    return Table(f"{stem}.lines", title, caption, header, rows, is_collapsed=True)


def _draw_trajectories(curves: Sequence[list[TrajectoryPoint]]) -> Figure:
    figure, axes = create_figure(5)
    for index, (curve, color) in enumerate(zip(curves, COLORS, strict=False)):
        y, low, high = np.array([[p["distance"], p["low"], p["high"]] for p in curve], float).T
        x = np.arange(len(curve)) + 0.06 * (index - (len(curves) - 1) / 2)
        axes.plot(x, y, "o-", color=color, label=curve[0]["word"])
        axes.vlines(x, low, high, color=color, linewidth=1)
    labels = [point["group"] for point in curves[0]]
    axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
    axes.set(ylabel=f"distance from {labels[0]}", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=WORDS_PER_FIGURE)
    return figure


def _draw_contrast(name: str, contrast: ContrastScores) -> SvgFigure:
    points = np.column_stack([contrast.items["effect"], contrast.items["z"]])
    is_discovery = np.less_equal(contrast.items["q"], contrast.details["settings"]["rate"])
    step = ceil(len(points) / MAX_POINTS)
    is_drawn = np.arange(len(points)) % step == 0
    is_drawn[:MAX_LABELS] = True
    words = contrast.items["word"][: min(MAX_LABELS, is_discovery.sum())]
    labeled_points = points[: len(words)]

    figure, axes = create_figure(5)
    for mask, color, label in (
        (~is_discovery, "#b8bcc4", "within noise"),
        (is_discovery, COLORS[1], "different"),
    ):
        axes.plot(*points[mask & is_drawn].T, "o", ms=3, mew=0, c=color, alpha=0.6, label=label)
    axes.plot(*labeled_points.T, "o", color=TEXT_COLOR, fillstyle="none", markeredgewidth=0.7)
    axes.set(xlabel="effect: how different the contexts are", ylabel="z: how far above chance")
    axes.margins(0.1)
    figure.legend(loc="outside upper center", ncols=2, markerscale=2)
    label_points(figure, axes, words, labeled_points, [TEXT_COLOR] * len(words))
    caption = "A point is a word. "
    caption += "The clearest discoveries are named." if words else "All are within noise."
    caption += f" Below the highest {MAX_LABELS}, one word in every {step} is drawn." * (step > 1)
    return render_svg(f"contrast.{name}", f"Effect and z in {name}", caption, figure)

"""Figures of boxes, each of which states the error of its two-dimensional layout."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from wordshapes.embeddings.boxes.figure_data import BoxView, VolumeSample
from wordshapes.embeddings.boxes.layout import compute_fractions, find_anchor, fit_layout
from wordshapes.embeddings.drawing import finalize_figure
from wordshapes.plotting.figures import (
    COLORS,
    TEXT_COLOR,
    SvgFigure,
    assign_colors,
    create_figure,
    render_svg,
    use_figure_style,
)
from wordshapes.plotting.labels import label_points

MAX_TABLE_SIZE, MAX_REPORT_TABLE_SIZE = 16, 7  # boxes; a figure in the report has a fixed width
COLUMN_WIDTH = 0.6  # inches
MAX_LABEL_LENGTH = 14  # characters in the label of a table row


@use_figure_style()
def plot_boxes(view: BoxView) -> Figure:
    """Return a figure of the boxes in `view`, with its caption below the axes."""
    has_table = len(view["words"]) <= MAX_TABLE_SIZE
    figure = _draw_boxes(view, 5, has_table, footer=_format_caption(view, has_table))
    return finalize_figure(figure, len(view["words"]))


def pictures(name: str, details: Mapping[str, Any]) -> Iterator[SvgFigure]:
    """Yield the report's figures for the model `name`, from the `figure_data` in `details`."""
    if view := details["box_view"]:
        has_table = len(view["words"]) <= MAX_REPORT_TABLE_SIZE
        figure, caption = _draw_boxes(view, 4.4, has_table), _format_caption(view, has_table)
        yield render_svg(f"boxes-{name}", f"Some boxes of {name}", caption, figure)

        caption = "A sample of the vocabulary."
        if (fit := details["volume_and_count"]) is not None:
            caption += f" Over all its words, log volume and log count correlate at {fit:.2f}."
        caption += " Training makes size show how common a word is, not how many senses it has."
        if details["settings"].get("class_growth"):
            caption += " A box then grows if English text names it as a class (“X such as Y”)."
        figure = _draw_volumes(details["volumes"])
        yield render_svg(f"volumes-{name}", f"The sizes of {name}'s boxes", caption, figure)


def _format_caption(view: BoxView, has_table: bool) -> str:
    caption = (
        f"The rectangles are fitted to the overlaps on all {view['dim']} dimensions. Most overlaps "
        "are too small to draw, so boxes that are drawn apart overlap too. Areas are not volumes."
    )
    if has_table:
        caption += " The table has the true fraction of each row's box inside each column's."
    return caption + "".join(f" {label} is empty." for label in view["empty"])


def _format_fraction(log_fraction: float) -> str:
    fraction = Decimal(log_fraction).exp()  # A float could underflow.
    return f"{fraction:.0e}" if fraction < 0.001 else f"{fraction:.3f}".rstrip("0").rstrip(".")


def _draw_boxes(view: BoxView, height: float, has_table: bool, footer: str = "") -> Figure:
    rectangles = fit_layout(view)
    drawn_fractions = compute_fractions(rectangles[:, None], rectangles)
    error = np.abs(drawn_fractions - np.exp(view["log_fractions"])).max()
    figure, axes = create_figure(height)
    if has_table:
        extra_width = COLUMN_WIDTH * max(0, len(rectangles) - MAX_REPORT_TABLE_SIZE)
        figure.set_figwidth(figure.get_figwidth() + extra_width)
        table_height = 0.4 + 0.24 * len(rectangles)
        figure.set_figheight(height + table_height)
        grid = figure.add_gridspec(2, height_ratios=[height, table_height])
        axes.set_subplotspec(grid[0])
        _draw_fraction_table(figure.add_subplot(grid[1]), view)
    colors = list(assign_colors(view["words"]).values())
    title = f"Largest overlap error: {error:.1%} of a box"
    axes.set_title(title, size=9)
    axes.set_axis_off()
    anchors = np.array([find_anchor(rectangles, index) for index in range(len(rectangles))])
    axes.scatter(anchors[:, 0], anchors[:, 1], 3, colors, zorder=3)
    axes.update_datalim(rectangles.reshape(-1, 2))
    axes.margins(0.12, 0.08)
    if footer:
        figure.supxlabel(
            textwrap.fill(footer, int(14 * figure.get_figwidth())), x=0.02, ha="left", size=9
        )
    label_points(figure, axes, view["words"], anchors, colors)
    # Drawn after the labels, which would otherwise move into another box to avoid an edge.
    rows = zip(rectangles, colors, view["is_intersection"], strict=True)
    for (left, bottom, right, top), color, is_intersection in rows:
        style: dict[str, Any] = {
            "edgecolor": color,
            "facecolor": (color, 0.6 if is_intersection else 0.08),
        }
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, **style))
    return figure


def _shorten_label(label: str) -> str:
    label = "".join(filter(str.isprintable, label))
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"


def _draw_fraction_table(axes: Axes, view: BoxView) -> None:
    log_fractions, indices = np.array(view["log_fractions"]), range(len(view["words"]))
    # Shades follow the rank, since the fractions span many orders of magnitude.
    shades = np.searchsorted(np.sort(log_fractions, axis=None), log_fractions) / log_fractions.size
    axes.pcolormesh(shades**2, cmap="Blues", vmin=0, vmax=2.2, edgecolor="white")
    for (row, column), value in np.ndenumerate(log_fractions):
        axes.text(
            column + 0.5, row + 0.5, _format_fraction(value), size=9, ha="center", va="center"
        )
    words = map(_shorten_label, view["words"])
    centers = np.add(indices, 0.5)
    axes.set_yticks(centers, [f"{word} ({index})" for index, word in enumerate(words, 1)])
    axes.set_xticks(centers, [f"({index + 1})" for index in indices])
    axes.tick_params(length=0, labelsize=9, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()


def _draw_volumes(samples: Sequence[VolumeSample]) -> Figure:
    figure, axes = create_figure(4.4)
    has_counts = all(sample["count"] for sample in samples)
    points = np.array([(s["count"] if has_counts else s["rank"], s["log_volume"]) for s in samples])
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", bottom=False, labelbottom=False)
    axes.plot(*points.T, "o", color=COLORS[0], alpha=0.35, markersize=3, markeredgewidth=0)
    x_label = "count in the corpus" if has_counts else "rank in the vocabulary"
    axes.set(title="Volume against frequency", xlabel=x_label, ylabel="log volume")
    # Label the smallest and the largest box in each half-decade bin of the x-axis.
    bins = np.floor(np.log10(points[:, 0]) * 2)
    order = np.argsort(points[:, 1], kind="stable")
    extremes = (order[bins[order] == bin_id][i] for bin_id in np.unique(bins) for i in (0, -1))
    rows = list(dict.fromkeys(extremes))
    axes.plot(*points[rows].T, "o", color=TEXT_COLOR, markersize=2.5)
    words = [samples[row]["word"] for row in rows]
    label_points(figure, axes, words, points[rows], [TEXT_COLOR] * len(words))
    return figure

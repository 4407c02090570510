"""A figure of texts' scores against a column of their table."""

from collections.abc import Iterable
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wordshapes.core.errors import UserError
from wordshapes.corpus.records import is_missing
from wordshapes.embeddings.drawing import finalize_figure
from wordshapes.plotting.figures import COLORS, create_figure, use_figure_style

MAX_CATEGORIES = 60


@use_figure_style()
def plot_by_column(scores: Iterable[float], column: Iterable[Any], label: str) -> Figure:
    """Return a point for each of `scores`, and their mean at each value of `column`.

    Numbers and dates are on the x axis, with a line through the means. Other values get a row each.
    """
    scores, cells = list(scores), list(column)
    if isinstance(column, str) or len(scores) != len(cells):
        raise UserError(f"by should have a value for each of the {len(scores):,} scores.")
    groups: dict[Any, list[float]] = {}
    for score, cell in zip(scores, cells, strict=True):
        if not (is_missing(cell) or is_missing(score)):
            groups.setdefault(cell, []).append(score)
    is_ordered = all(isinstance(cell, Real | date) for cell in groups)
    if not groups or (len(groups) > MAX_CATEGORIES and not is_ordered):
        raise UserError(f"by should have numbers, dates or 1 to {MAX_CATEGORIES} distinct values.")

    keys = sorted(groups, key=lambda key: key if is_ordered else np.mean(groups[key]))
    positions = keys if is_ordered else list(map(str, keys))
    points = np.repeat(positions, [len(groups[key]) for key in keys])
    values = np.concatenate([groups[key] for key in keys])
    means = [np.mean(groups[key]) for key in keys]
    figure, axes = create_figure(3.2 if is_ordered else 1.2 + 0.2 * len(keys))
    style: dict[str, Any] = {"color": "#b8bcc4", "markersize": 3, "label": "text"}
    if is_ordered:
        axes.plot(points, values, "o", **style)
        axes.plot(positions, means, color=COLORS[0], linewidth=1, label="mean")
        axes.set(xlabel=getattr(column, "name", ""), ylabel=label)
    else:
        axes.plot(values, points, "o", **style)
        axes.plot(means, positions, "D", color=COLORS[0], label="mean")
        axes.set(xlabel=label, ylim=(-0.7, len(keys) - 0.3))
    figure.legend(loc="outside upper center", ncols=2)
    return finalize_figure(figure, 0)

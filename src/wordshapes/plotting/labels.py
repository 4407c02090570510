"""Positions text labels beside points, without overlap.

Box edges and leader lines are soft constraints here. The `textalloc` library treats them as hard
constraints, and so omits labels among overlapping boxes.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from wordshapes.plotting.figures import LABEL_SIZE

_DIRECTIONS = [(1, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (-1, -1), (0, 1), (0, -1)]
_OFFSETS = np.vstack([np.multiply(_DIRECTIONS, gap) for gap in (3, 9, 15, 22, 30, 40, 52, 66, 82)])


def label_points(
    figure: Figure, axes: Axes, words: Sequence[str], points: np.ndarray, colors: Sequence[str]
) -> None:
    """Label `points` (n, 2) with `words` in `colors`, once the rest of `figure` is drawn.

    Each word in turn takes the nearest free position in `axes`, or is omitted if there is none.
    """
    ConstrainedLayoutEngine().execute(figure)
    anchors = axes.transData.transform(points)  # in points, since the figure has 72 dpi
    to_data = axes.transData.inverted().transform
    occupied_boxes = np.hstack([anchors - 2, anchors + 2])  # (n, 4): left, bottom, right, top
    obstacles = _sample_obstacles(axes)
    for word, point, anchor, color in zip(words, points, anchors, colors, strict=True):
        em_width = sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.54 for c in word)
        half_size = np.array([em_width, 1.1]) * LABEL_SIZE / 2
        centers = anchor + _OFFSETS + np.sign(_OFFSETS) * half_size  # (candidates, 2)
        low, high = (centers - half_size)[:, None], (centers + half_size)[:, None]
        is_free = (
            ((low >= occupied_boxes[:, 2:]) | (high <= occupied_boxes[:, :2]))
            .any(axis=2)
            .all(axis=1)
        )
        is_free &= ((low >= axes.bbox.min) & (high <= axes.bbox.max)).all(axis=(1, 2))
        if not is_free.any():
            continue
        leader_lines = np.linspace(anchor, anchor + _OFFSETS, 24, axis=1)  # (candidates, 24, 2)
        samples, boxes = leader_lines[:, :, None], occupied_boxes[len(anchors) :]
        is_in_label = ((samples > boxes[:, :2]) & (samples < boxes[:, 2:])).all(axis=3)
        covers_obstacle = ((obstacles > low) & (obstacles < high)).all(axis=2).any(axis=1)
        costs = 2 * covers_obstacle + np.any(is_in_label, axis=(1, 2))
        best_index = np.flatnonzero(is_free)[costs[is_free].argmin()]

        occupied_boxes = np.vstack(
            [occupied_boxes, np.hstack([low[best_index, 0], high[best_index, 0]])]
        )
        line_end = anchor + _OFFSETS[best_index]
        line_end, (x, y) = to_data([line_end, (line_end[0], centers[best_index, 1])])
        align = ("center", "left", "right")[np.sign(_OFFSETS[best_index, 0])]
        darker = tuple(0.8 * np.array(to_rgb(color)))  # Text needs more contrast than markers.
        word = "".join(c if c.isprintable() else "\ufffd" for c in word)  # for valid XML
        text = axes.text(x, y, word, color=darker, size=LABEL_SIZE, ha=align, va="center_baseline")
        text.set_in_layout(False)
        if best_index >= len(_DIRECTIONS):
            line = np.column_stack([point, line_end])
            axes.plot(*line, color=color, linewidth=0.4, scalex=False, scaley=False)
            obstacles = np.vstack([obstacles, leader_lines[best_index]])
    # A Text's `bbox` would be too wide where Matplotlib's font lacks the glyphs.
    corners = [
        to_data(box[[[0, 1], [2, 1], [2, 3], [0, 3]]]) for box in occupied_boxes[len(anchors) :]
    ]
    backgrounds = PolyCollection(corners, facecolor="white", alpha=0.75, linewidth=0, zorder=2.5)
    axes.add_collection(backgrounds, autolim=False)


def _sample_obstacles(axes: Axes) -> np.ndarray:
    """Return (n, 2) display coordinates of the markers of `axes` and along its patches' edges."""
    edges = (
        p.get_transform().transform(p.get_path().interpolated(80).vertices) for p in axes.patches
    )
    markers = (axes.transData.transform(line.get_xydata()) for line in axes.lines)
    return np.vstack([np.zeros((0, 2)), *edges, *markers])

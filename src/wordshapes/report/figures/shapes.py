"""Figures of word embeddings: 2D maps, and the figures that each shape defines."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from wordshapes.evaluation.score_files import MapPoint, ModelScores
from wordshapes.plotting.figures import COLORS, SvgFigure, assign_colors, create_figure, render_svg
from wordshapes.plotting.labels import label_points
from wordshapes.report.figures.gallery import Gallery


def draw_word_maps(models: Mapping[str, ModelScores]) -> Gallery:
    """Return a map of words for each of `models` that recorded one."""
    maps = {name: m.details["word_map"] for name, m in models.items() if m.details["word_map"]}
    palette = assign_colors([point["group"] for points in maps.values() for point in points])
    caption = (
        "A few words and their nearest neighbours, projected on two dimensions. Each group has "
        "one colour. To choose the words, set report.words."
    )
    figures = [_draw_map(name, points, palette) for name, points in maps.items()]
    return Gallery("Maps of words", caption, figures)


def draw_shape_figures(models: Mapping[str, ModelScores]) -> Iterator[SvgFigure]:
    """Yield the figures of each of `models` whose shape has a `drawing` module."""
    for name, model in models.items():
        if find_spec(module_name := f"wordshapes.embeddings.{model.details['shape']}.drawing"):
            yield from import_module(module_name).pictures(name, model.details)


def _draw_map(name: str, points: Sequence[MapPoint], palette: dict[str, str]) -> SvgFigure:
    if len(palette) > len(COLORS):  # The palette shared by all maps would repeat colors.
        palette = assign_colors([point["group"] for point in points])
    figure, axes = create_figure(max(4.4, len(points) / 11))
    axes.set(title=name, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#d1d5db")
    points = sorted(points, key=lambda point: point["word"] != point["group"])
    positions = np.array([(point["x"], point["y"]) for point in points])
    colors = [palette[point["group"]] for point in points]
    axes.scatter(positions[:, 0], positions[:, 1], 12, colors, linewidths=0)
    axes.margins(0.14)
    label_points(figure, axes, [point["word"] for point in points], positions, colors)
    return render_svg(f"word-map-{name}", "", "", figure)

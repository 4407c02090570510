"""Figures of each probe's predictions for sample sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wordshapes.plotting.figures import SvgFigure
from wordshapes.probes.drawing import (
    Annotation,
    draw_depths_svg,
    draw_directed_svg,
    draw_distances_svg,
    draw_undirected_svg,
)
from wordshapes.report.figures.gallery import Gallery
from wordshapes.report.results import Probes
from wordshapes.report.text import format_file_stem

_SELECTION_NOTE = " These test sentences were picked by length, not by score."
_DIRECTED_CAPTION = (
    "Predicted arcs are above the words, and gold arcs are below. An arrow points from a head to "
    "its dependent. Mistakes are red."
)
_UNDIRECTED_CAPTION = (
    "Predicted edges are above the words, and are dashed where wrong. Gold edges are below. The "
    "predicted root is in bold, and punctuation is not scored."
)
_GEOMETRY_CAPTION = (
    "The first of those sentences. Darker is nearer, in edges of the tree, and both maps have the "
    "same scale. For depth, a dot is the prediction and a ring is the gold value."
)


def draw_sample_trees(probes: Probes) -> Iterator[Gallery]:
    """Yield two galleries for each of `probes`. Those after the first probe are collapsed."""
    for index, (name, probe) in enumerate(probes.items()):
        examples, stem = probe.details["examples"], format_file_stem(name)
        is_directed = "head" in probe.details["chosen"]
        trees = [
            SvgFigure(f"tree-{number}-{stem}", example["id"], "", _draw_tree(example, is_directed))
            for number, example in enumerate(examples, 1)
            if "heads" in example
        ]
        caption = (_DIRECTED_CAPTION if is_directed else _UNDIRECTED_CAPTION) + _SELECTION_NOTE
        yield Gallery(f"Sample trees of {name}", caption, trees, is_collapsed=index > 0)
        title, figures = f"Distances and depths of {name}", list(_draw_geometry(examples[0], stem))
        yield Gallery(title, _GEOMETRY_CAPTION, figures, is_collapsed=index > 0)


def _draw_tree(example: dict[str, Any], is_directed: bool) -> str:
    if is_directed:
        predicted = Annotation(example["heads"], example.get("relations"), example.get("tags"))
        gold = Annotation(
            example["gold_heads"], example.get("gold_relations"), example.get("gold_tags")
        )
        return draw_directed_svg(example["words"], predicted, gold)
    heads = example.get("structural_heads", example["heads"])
    return draw_undirected_svg(
        example["words"], heads, example["gold_heads"], example["punctuation"]
    )


def _draw_geometry(example: dict[str, Any], stem: str) -> Iterator[SvgFigure]:
    words = example["words"]
    if "distances" in example:
        matrices = {"gold": example["gold_distances"], "predicted": example["distances"]}
        max_distance = float(np.max(list(matrices.values())))
        for kind, distances in matrices.items():
            name = f"{kind}-distances-{stem}"
            svg = draw_distances_svg(words, distances, name, max_distance)
            yield SvgFigure(name, f"{kind} distances", "", svg)
    if "depths" in example:
        svg = draw_depths_svg(words, example["depths"], example["gold_depths"])
        yield SvgFigure(f"depths-{stem}", "depths", "", svg)

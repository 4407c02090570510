"""Draws trees, distances and depths as SVG and TikZ.

Heads are numbered as in CoNLL-U. Predicted arcs are above the words, and gold arcs are below.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from numpy.typing import ArrayLike

PREDICTED_COLOR, ERROR_COLOR, GOLD_COLOR = "#0072b2", "#d55e00", "#444444"
GRID_COLOR, TEXT_COLOR = "#b8bcc4", "#111111"
FONT_SIZE, LABEL_FONT_SIZE, WORD_SPACING, CELL_SIZE = 14, 11, 18, 22  # pixels
ARC_HEIGHT, ARROW_HEIGHT = 15, 20  # pixels per nesting level

Edge = tuple[int, int]  # the zero-based indices of its left and right words

_TEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_TEX_ESCAPES |= {character: "\\" + character for character in "%_#${}&"}


class Annotation(NamedTuple):
    """A sentence's predicted or gold annotation."""

    heads: Sequence[int] = ()
    relations: Sequence[str] | None = None
    tags: Sequence[str] | None = None


class _Arrow(NamedTuple):
    head: int  # numbered as in CoNLL-U
    dependent: int
    label: str
    has_head_error: bool = False
    has_label_error: bool = False

    @property
    def edge(self) -> Edge:
        return min(self.head, self.dependent) - 1, max(self.head, self.dependent) - 1


def escape_latex(text: str) -> str:
    """Return `text` with LaTeX's special characters escaped."""
    return _replace_unprintable(text).translate(str.maketrans(_TEX_ESCAPES))


def draw_undirected_svg(
    words: Sequence[str],
    heads: Sequence[int],
    gold_heads: Sequence[int] | None = None,
    punctuation: Sequence[bool] | None = None,
) -> str:
    """Return arcs for `heads`, red and dashed if not in `gold_heads`. Omit `punctuation` arcs."""
    levels = _assign_levels(_list_edges(heads, punctuation))
    gold_levels = _assign_levels(_list_edges(gold_heads or [], punctuation))
    xs, width = _compute_centers(words)
    top = ARC_HEIGHT * max(levels.values(), default=0) + 8
    bottom = top + FONT_SIZE + 12

    def draw_arc(edge: Edge, y: float, level: int, style: str) -> str:
        left, right, control_y = xs[edge[0]] + 3, xs[edge[1]] - 3, y + ARC_HEIGHT * level * 4 / 3
        path = f"M{left:g} {y:g}C{left:g} {control_y:g} {right:g} {control_y:g} {right:g} {y:g}"
        return f'<path d="{path}" fill="none" stroke-width="1.5" {style}/>'

    elements = []
    for edge, level in levels.items():
        is_error = gold_heads is not None and edge not in gold_levels
        color = ERROR_COLOR if is_error else PREDICTED_COLOR
        elements.append(draw_arc(edge, top, -level, _format_stroke(color)))
    for edge, level in gold_levels.items():
        elements.append(draw_arc(edge, bottom, level, _format_stroke(GOLD_COLOR)))
    for x, word, head in zip(xs, words, heads, strict=True):
        style = "" if head else ' font-weight="bold"'
        elements.append(_draw_text(x, top + FONT_SIZE + 3, word, style=style))
    height = bottom + ARC_HEIGHT * max(gold_levels.values(), default=0) + 8
    return _format_svg(width, height, elements)


def draw_undirected_tikz(
    words: Sequence[str], heads: Sequence[int], gold_heads: Sequence[int] | None = None
) -> str:
    """Return tikz-dependency arcs for `heads`, red and dashed if not in `gold_heads`."""
    gold_edges, commands = _list_edges(gold_heads or []), []
    for left, right in _list_edges(heads):
        is_error = gold_heads is not None and (left, right) not in gold_edges
        style = "edge style={red, dashed}" if is_error else "edge style={blue}"
        commands.append(_format_command("depedge", [style], left + 1, right + 1, ""))
    for left, right in gold_edges:
        commands.append(_format_command("depedge", ["edge below"], left + 1, right + 1, ""))
    return _format_tikz("[hide label, arc edge, edge style={-}]", "0.2cm", [words], commands)


def draw_directed_svg(words: Sequence[str], predicted: Annotation, gold: Annotation) -> str:
    """Return labeled head-to-dependent arrows for `predicted`, red where `gold` differs."""
    arrows, gold_arrows = _build_arrows(predicted, gold)
    tag_rows = [predicted.tags] if predicted.tags else []
    if predicted.tags and gold.tags and gold.tags != predicted.tags:
        tag_rows.append(gold.tags)
    columns = zip(words, *tag_rows, strict=True)
    widths = [max(map(_estimate_width, column)) + WORD_SPACING for column in columns]
    xs = _compute_label_centers(widths, arrows + gold_arrows)
    levels, gold_levels = (_assign_levels(_list_edges(a.heads)) for a in (predicted, gold))
    top = ARROW_HEIGHT * _get_root_level(levels) + LABEL_FONT_SIZE
    bottom = top + FONT_SIZE + 12 + len(tag_rows) * (LABEL_FONT_SIZE + 4)

    shapes, texts = [], []
    sides = (arrows, levels, top, -1), (gold_arrows, gold_levels, bottom, 1)
    for side_arrows, side_levels, y, direction in sides:
        for arrow in side_arrows:
            head, dependent, label, has_head_error, has_label_error = arrow
            level = side_levels[arrow.edge] if head else _get_root_level(side_levels)
            bar_y, end = y + direction * ARROW_HEIGHT * level, xs[dependent - 1]
            start = xs[head - 1] + math.copysign(6, dependent - head) if head else end
            predicted_color = ERROR_COLOR if has_head_error else PREDICTED_COLOR
            color = GOLD_COLOR if direction > 0 else predicted_color
            path = f"M{start:g} {y if head else bar_y:g}V{bar_y:g}H{end:g}V{y + direction * 5:g}"
            stroke, base_y = _format_stroke(color), y + direction * 7
            shapes.append(f'<path d="{path}" fill="none" stroke-linejoin="round" {stroke}/>')
            arrowhead = f"{end:g},{y:g} {end - 3:g},{base_y:g} {end + 3:g},{base_y:g}"
            shapes.append(f'<polygon points="{arrowhead}" fill="{color}"/>')
            if label:
                label_y = bar_y - 3 if direction < 0 else bar_y + LABEL_FONT_SIZE
                texts.append(_draw_label((start + end) / 2, label_y, label, has_label_error))
    for i, (x, word) in enumerate(zip(xs, words, strict=True)):
        texts.append(_draw_text(x, top + FONT_SIZE + 3, word))
        for row_number, tags in enumerate(tag_rows, 1):
            if row_number == 1 or tags[i] != tag_rows[0][i]:
                y = top + FONT_SIZE + 3 + row_number * (LABEL_FONT_SIZE + 4)
                texts.append(_draw_label(x, y, tags[i], tags[i] != tag_rows[-1][i]))
    if gold_arrows:
        bottom += ARROW_HEIGHT * _get_root_level(gold_levels) + LABEL_FONT_SIZE + 4
    return _format_svg(xs[-1] + widths[-1] / 2, bottom, shapes + texts)


def draw_directed_tikz(words: Sequence[str], predicted: Annotation, gold: Annotation) -> str:
    """Return tikz-dependency arrows for `predicted`, red where `gold` differs."""
    (predicted_arrows, gold_arrows), commands = _build_arrows(predicted, gold), []
    for arrows, side_styles in (predicted_arrows, []), (gold_arrows, ["edge below"]):
        levels = _assign_levels([arrow.edge for arrow in arrows if arrow.head])
        has_crossing = any(itertools.starmap(_is_crossing, itertools.combinations(levels, 2)))
        for arrow in arrows:
            styles = side_styles + ["edge style={red, dashed}"] * arrow.has_head_error
            styles += ["label style={text=red}"] * arrow.has_label_error
            arguments = arrow.dependent, escape_latex(arrow.label)
            if arrow.head:
                if has_crossing:  # By default, arcs of equal length have equal height.
                    styles.append(f"edge height={3 * levels[arrow.edge]}ex")
                commands.append(_format_command("depedge", styles, arrow.head, *arguments))
            else:
                if has_crossing:  # A root arrow is 4 units high.
                    styles.append(f"edge unit distance={0.75 * _get_root_level(levels)}ex")
                commands.append(_format_command("deproot", styles, *arguments))
    rows = [words, predicted.tags] if predicted.tags else [words]
    return _format_tikz("" if predicted.relations else "[hide label]", "0.4cm", rows, commands)


def draw_distances_svg(
    words: Sequence[str], distances: ArrayLike, name: str = "distances", vmax: float | None = None
) -> str:
    """Return a heat map of `distances`, from dark at 0 to light at `vmax`.

    `name` must be unique within an HTML page.
    """
    # Matplotlib is slow to import.
    from wordshapes.plotting.figures import create_figure, render_svg, use_figure_style

    height = (CELL_SIZE * len(words) + max(map(_estimate_width, words))) / 96 + 0.3  # inches
    ticks, labels = range(len(words)), [*map(_replace_unprintable, words)]
    with use_figure_style():
        figure, axes = create_figure(height)
        figure.set_figwidth(height + 0.7)
        figure.colorbar(axes.pcolormesh(ticks, ticks, distances, cmap="Blues_r", vmin=0, vmax=vmax))
        axes.set_xticks(ticks, labels, rotation=90)
        axes.set_yticks(ticks, labels)
        axes.invert_yaxis()
        return render_svg(name, "", "", figure).svg


def draw_depths_svg(
    words: Sequence[str], depths: Sequence[float], gold_depths: Sequence[float] | None = None
) -> str:
    """Return a plot of `words` at `depths`, with the root on top and rings at `gold_depths`."""
    left, top, height = 40, 28, 200
    xs, width = _compute_centers(words)
    max_depth = max(math.ceil(max([*depths, *(gold_depths or [])])), 1)
    scale, elements = height / max_depth, []
    for tick in range(0, max_depth + 1, math.ceil(max_depth / 10)):
        y = top + scale * tick
        path = f"M{left} {y:g}h{width:g}"
        elements.append(f'<path d="{path}" stroke="{GRID_COLOR}" stroke-width="0.5"/>')
        elements.append(_draw_text(left - 8, y + 5, str(tick), "end"))
    for x, gold_depth in zip(xs, gold_depths or [], strict=False):
        center = f'cx="{left + x:g}" cy="{top + scale * gold_depth:g}"'
        elements.append(f'<circle {center} r="5" fill="none" stroke="{GOLD_COLOR}"/>')
    for x, word, depth, gold_depth in zip(xs, words, depths, gold_depths or depths, strict=True):
        y, gold_y = top + scale * depth, top + scale * gold_depth
        elements.append(f'<circle cx="{left + x:g}" cy="{y:g}" r="3.5" fill="{PREDICTED_COLOR}"/>')
        text_y = (gold_y if 0 < y - gold_y < 25 else y) - 9  # This overlaps neither circle.
        elements.append(_draw_text(left + x, text_y, word))
    return _format_svg(left + width, top + height + 12, elements)


def _build_arrows(predicted: Annotation, gold: Annotation) -> tuple[list[_Arrow], list[_Arrow]]:
    """Return the predicted and gold arrows. Gold ones have labels only if predicted ones do."""
    empty_labels = [""] * len(predicted.heads)
    labels = predicted.relations or empty_labels
    gold_labels = gold.relations if predicted.relations else None
    arrows, gold_arrows = [], []
    for i, (head, label) in enumerate(zip(predicted.heads, labels, strict=True)):
        has_head_error = bool(gold.heads) and head != gold.heads[i]
        has_label_error = label != (gold_labels or labels)[i]
        arrows.append(_Arrow(head, i + 1, label, has_head_error, has_label_error))
        if gold.heads:
            gold_arrows.append(_Arrow(gold.heads[i], i + 1, (gold_labels or empty_labels)[i]))
    return arrows, gold_arrows


def _list_edges(heads: Sequence[int], is_excluded: Sequence[bool] | None = None) -> list[Edge]:
    pairs = ((index, head - 1) for index, head in enumerate(heads) if head)
    return [(min(p), max(p)) for p in pairs if not (is_excluded and any(is_excluded[i] for i in p))]


def _assign_levels(edges: list[Edge]) -> dict[Edge, int]:
    """Assign each arc the lowest level that is above its nested arcs and not a crossing arc's."""
    levels: dict[Edge, int] = {}
    for left, right in sorted(edges, key=lambda edge: edge[1] - edge[0]):
        nested_levels = (level for (a, b), level in levels.items() if left <= a and b <= right)
        occupied_levels = {
            level for edge, level in levels.items() if _is_crossing(edge, (left, right))
        }
        candidates = itertools.count(max(nested_levels, default=0) + 1)
        levels[left, right] = next(level for level in candidates if level not in occupied_levels)
    return levels


def _get_root_level(levels: dict[Edge, int]) -> int:
    return max(levels.values(), default=0) + 1


def _is_crossing(first: Edge, second: Edge) -> bool:
    (a, b), (c, d) = sorted([first, second])
    return a < c < b < d


def _compute_centers(words: Sequence[str]) -> tuple[list[float], float]:
    """Return the x coordinate of the center of each of `words`, and their total width."""
    bounds = [0, *itertools.accumulate(_estimate_width(word) + WORD_SPACING for word in words)]
    return [(left + right) / 2 for left, right in itertools.pairwise(bounds)], bounds[-1]


def _compute_label_centers(widths: list[int], arrows: list[_Arrow]) -> list[float]:
    """Return the centers of columns of `widths`, spaced so that every arrow's label fits."""
    xs = [widths[0] / 2]
    for i in range(1, len(widths)):
        incoming_arrows = (arrow for arrow in arrows if arrow.head and arrow.edge[1] == i)
        minimums = [xs[a.edge[0]] + _estimate_width(a.label) * 0.8 + 12 for a in incoming_arrows]
        xs.append(max([xs[-1] + (widths[i - 1] + widths[i]) / 2, *minimums]))
    return xs


def _estimate_width(text: str) -> int:
    em_count = sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.6 for c in text)
    return round(FONT_SIZE * em_count)


def _replace_unprintable(text: str) -> str:
    """Neither XML nor TeX allows control characters."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def _format_command(name: str, styles: list[str], *arguments: object) -> str:
    options = f"[{', '.join(styles)}]" if styles else ""
    return f"\\{name}{options}" + "".join(f"{{{argument}}}" for argument in arguments)


def _format_tikz(options: str, spacing: str, rows: list[Sequence[str]], commands: list[str]) -> str:
    lines = [r"\begin{dependency}" + options, rf"\begin{{deptext}}[column sep={spacing}]"]
    for row in rows:
        # Inside deptext, \& is the column separator.
        cells = ("{" + escape_latex(text).replace(r"\&", r"\symbol{38}") + "}" for text in row)
        lines.append(r" \& ".join(cells) + r" \\")
    return "\n".join([*lines, r"\end{deptext}", *commands, r"\end{dependency}", ""])


def _format_stroke(color: str) -> str:
    return f'stroke="{color}"' + (' stroke-dasharray="5 3"' if color == ERROR_COLOR else "")


def _draw_text(x: float, y: float, text: str, anchor: str = "middle", style: str = "") -> str:
    content = escape(_replace_unprintable(text))
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{style}>{content}</text>'


def _draw_label(x: float, y: float, text: str, is_error: bool) -> str:
    style = f'fill="{ERROR_COLOR}" font-weight="bold"' if is_error else f'fill="{GOLD_COLOR}"'
    return _draw_text(x, y, text, style=f' font-size="{LABEL_FONT_SIZE}" {style}')


def _format_svg(width: float, height: float, elements: list[str]) -> str:
    start_tag = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="{FONT_SIZE}" fill="{TEXT_COLOR}" style="background: white">'
    )
    return "\n".join([start_tag, *elements, "</svg>\n"])

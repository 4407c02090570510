"""Formats a table with booktabs, to fit an `article` page."""

import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import chain
from math import ceil

from wordshapes.probes.drawing import escape_latex
from wordshapes.report.tables import cells
from wordshapes.report.tables.cells import Row, Score, format_cell

# In points, for \footnotesize in `article`.
PAGE_WIDTH, PAGE_HEIGHT, LINE_HEIGHT, EM, COLUMN_GAP = 345, 510, 9.5, 8, 8
MIN_PARAGRAPH_WIDTH, MAX_TEXT_WIDTH = 90, 150
MIN_SCALE_WITH_INTERVALS = 0.65
_SYMBOLS = {"−": "$-$", "–": "--", "†": r"\dag{}", "“": "``", "”": "''", "’": "'", "×": r"$\times$"}
_SYMBOLS |= {"±": r"$\pm$", "∩": r"$\cap$", "≤": r"$\le$", '"': r"\textquotedbl{}"}


def format_latex_table(
    name: str, notes: Sequence[str], header: Sequence[str], rows: Sequence[Row]
) -> str:
    """Return NAME.tex for `header` and `rows`. `notes` and a PDF build command are comments."""
    body = "\n".join([r"{\footnotesize\setlength{\tabcolsep}{4pt}", *_format_table(header, rows)])
    # The T1 encoding would drop letters such as ł under LuaLaTeX, and turn ß into SS.
    program, packages = "lualatex", r"\usepackage{luatexja}"
    if body.isascii():
        program, packages = "pdflatex", r"\usepackage[T1]{fontenc}\usepackage{lmodern}"
    document = r"\documentclass{article}\usepackage{array,booktabs,graphicx,longtable}" + packages
    document += rf"\begin{{document}}\input{{{name}.tex}}\end{{document}}"
    comments = [" ".join(note.split()).translate(str.maketrans(_SYMBOLS)) for note in notes]
    comments.append(f"To make a PDF: {program} -jobname={name} '{document}'")
    return "".join(f"% {comment}\n" for comment in comments) + body + "\n}\n"


def _format_table(
    header: Sequence[str], rows: Sequence[Row], show_intervals: bool = True
) -> list[str]:
    """Return the lines of the table. The intervals of each of `rows` form an extra row."""
    body = []  # (cell texts, is_visible) for each row; an invisible row is commented out
    for row in rows:
        body.append((list(map(format_cell, row)), True))
        intervals = [cell.interval_text if isinstance(cell, Score) else "" for cell in row]
        if any(intervals):
            body.append((intervals, show_intervals))
    visible_rows = [texts for texts, is_visible in body if is_visible]
    header_rows = _wrap_header(header, visible_rows)
    columns = zip(*header_rows, *visible_rows, strict=True)
    text_widths = [max(map(_estimate_points, column)) for column in columns]
    widths = _fit_widths(text_widths)
    scale = min(100 * PAGE_WIDTH // (sum(widths) + COLUMN_GAP * len(widths)) / 100, 1)
    if scale < MIN_SCALE_WITH_INTERVALS and len(visible_rows) > len(rows):
        comment = "% The intervals are commented out, since with them the text would be too small."
        return [comment, *_format_table(header, rows, show_intervals=False)]

    paragraph = r">{{\raggedright\arraybackslash}}p{{{}pt}}".format
    column_spec = "".join(
        paragraph(width)
        if width < unwrapped_width
        else "l"
        if cells.is_text_column(column)
        else "r"
        for width, unwrapped_width, *column in zip(widths, text_widths, *rows, strict=True)
    )
    preamble = [r"\toprule", *(_format_row(texts, widths) for texts in header_rows), r"\midrule"]
    pages: list[list[str]] = [[]]
    line_count = len(header_rows)
    for texts, is_visible in body:
        height = is_visible * max(map(_count_lines, texts, widths, strict=True))
        line_count += height
        if line_count * LINE_HEIGHT * scale > PAGE_HEIGHT and texts[0]:
            pages.append([])
            line_count = len(header_rows) + height
        row_widths = widths if is_visible else list(map(_estimate_points, texts))
        pages[-1].append("%" * (not is_visible) + _format_row(texts, row_widths))
    if scale == 1 and len(pages) > 1:
        lines = [*preamble, r"\endhead", *chain(*pages), r"\bottomrule"]
        return [rf"\begin{{longtable}}{{{column_spec}}}", *lines, r"\end{longtable}"]
    lines = []
    for page in pages:  # A longtable cannot be scaled.
        lines.append(r"\noindent" + rf"\scalebox{{{scale}}}{{%" * (scale < 1))
        lines += [rf"\begin{{tabular}}{{{column_spec}}}", *preamble, *page, r"\bottomrule"]
        lines.append(r"\end{tabular}" + "}" * (scale < 1) + r"\par")
    return lines


def _wrap_header(header: Sequence[str], rows: list[list[str]]) -> list[tuple[str, ...]]:
    """Return `header` wrapped into rows, so that a long heading does not widen its column."""
    headings = [
        textwrap.wrap(heading, max(10, *map(len, column)), break_long_words=False)
        for heading, column in zip(header, zip(*rows, strict=True), strict=True)
    ]
    line_count = max(map(len, headings))
    return list(zip(*([""] * (line_count - len(lines)) + lines for lines in headings), strict=True))


def _estimate_points(text: str) -> int:
    return ceil(EM * cells.estimate_text_width(text))


def _count_lines(text: str, width: int) -> int:
    return 1 if _estimate_points(text) <= width else ceil(1.2 * _estimate_points(text) / width)


def _fit_widths(widths: list[int]) -> list[int]:
    """Return `widths`, with those over MAX_TEXT_WIDTH reduced to divide the remaining width."""
    fixed_widths = [width for width in widths if width <= MAX_TEXT_WIDTH]
    remaining_width = PAGE_WIDTH - sum(fixed_widths) - COLUMN_GAP * len(widths)
    limit = max(remaining_width // max(len(widths) - len(fixed_widths), 1), MIN_PARAGRAPH_WIDTH)
    return [width if width <= MAX_TEXT_WIDTH else min(width, limit) for width in widths]


def _format_row(texts: Sequence[str], widths: list[int]) -> str:
    line = " & ".join(
        " ".join(_format_word(word, width) for word in text.split())
        for text, width in zip(texts, widths, strict=True)
    )
    # After \\ or a rule, a leading [ or * would be read as an argument.
    return "{}" * line.startswith(("[", "*")) + line + r" \\"


def _format_word(word: str, width: int) -> str:
    """Escape `word`. If it is wider than `width`, it may break anywhere."""
    word = unicodedata.normalize("NFC", word)
    parts = word if _estimate_points(word) > width else [word]
    return r"\allowbreak{}".join(
        escape_latex(part).translate(str.maketrans(_SYMBOLS)) for part in parts
    )

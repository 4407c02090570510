"""A table, its layout in the page, and its CSV and LaTeX files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import ceil
from pathlib import Path

from wordshapes.report.tables.cells import NO_SCORE, Cell, Score, estimate_text_width, format_cell
from wordshapes.report.tables.latex import format_latex_table
from wordshapes.storage.csv_writer import write_csv

SCORE_WIDTH, CELL_PADDING, MAX_WORD_WIDTH, PARAGRAPH_WIDTH = 5.6, 0.9, 10, 13  # in ems


@dataclass(frozen=True)
class Table:
    name: str  # the stem of its files
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    is_collapsed: bool = False  # in the page
    is_transposed: bool = False  # in the page and in LaTeX, but not in CSV

    @property
    def _scores(self) -> list[Score]:
        return [cell for row in self.rows for cell in row if isinstance(cell, Score)]

    @property
    def _full_caption(self) -> str:
        has_seeds = any(score.seed_deviation is not None for score in self._scores)
        return self.caption + " A mean over seeds has ± their standard deviation." * has_seeds

    @property
    def page_caption(self) -> str:
        """`caption`, and an explanation of the markup that only the page has."""
        scores, text = self._scores, self._full_caption
        if any(score.coverage is not None for score in scores):
            text += " A percentage is the model's coverage: the share of the items that it knows."
        if any(score.has_low_coverage for score in scores):
            text += " A score is in italics if the model knows under a fifth of the items."
        return text

    @property
    def displayed(self) -> Table:
        """This table with `is_transposed` applied."""
        if not self.is_transposed:
            return self
        header, *rows = zip(self.header, *self.rows, strict=True)
        return replace(self, header=list(map(str, header)), rows=rows, is_transposed=False)

    @property
    def columns(self) -> list[Sequence[Cell]]:
        return list(zip(*self.rows, strict=True))

    @property
    def min_width(self) -> int:
        """The width in ems below which the page shows each row as a block."""
        columns = zip(self.header, *self.rows, strict=True)
        return ceil(sum(max(map(_compute_min_width, cells)) + CELL_PADDING for cells in columns))

    def write(self, directory: Path) -> None:
        """Write NAME.csv and NAME.tex in `directory`."""
        csv_columns = chain(*map(_expand_scores, self.header, self.columns, strict=True))
        write_csv(directory / f"{self.name}.csv", zip(*csv_columns, strict=True))
        header, rows = self.displayed.header, self.displayed.rows
        text = format_latex_table(self.name, [self.title, self._full_caption], header, rows)
        (directory / f"{self.name}.tex").write_text(text, encoding="utf-8", newline="\n")


def _expand_scores(heading: str, cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Yield the CSV columns of `cells`, each under its heading. Scores need three to five."""
    if not any(isinstance(cell, Score) for cell in cells):
        yield [heading, *cells]
        return
    scores = [cell if isinstance(cell, Score) else NO_SCORE for cell in cells]
    columns = zip(
        *((*score.estimate, score.coverage, score.seed_deviation) for score in scores), strict=True
    )
    for suffix, values in zip(("", " low", " high", " coverage", " sd"), columns, strict=True):
        if suffix not in (" coverage", " sd") or any(value is not None for value in values):
            yield [heading + suffix, *(value and round(value, 4) for value in values)]


def is_paragraph(cell: Cell) -> bool:
    """Return whether the text of `cell` is wider than PARAGRAPH_WIDTH."""
    return estimate_text_width(format_cell(cell)) > PARAGRAPH_WIDTH


def has_long_word(cell: Cell) -> bool:
    """Return whether a word of `cell` is wider than MAX_WORD_WIDTH."""
    return _estimate_word_width(cell) > MAX_WORD_WIDTH


def _estimate_word_width(cell: Cell) -> float:
    return max(map(estimate_text_width, format_cell(cell).split()), default=0)


def _compute_min_width(cell: Cell) -> float:
    if isinstance(cell, Score):
        return max(SCORE_WIDTH, estimate_text_width(format_cell(cell)))
    three_line_width = min(estimate_text_width(format_cell(cell)) / 3, PARAGRAPH_WIDTH)
    return max(min(_estimate_word_width(cell), MAX_WORD_WIDTH), three_line_width)

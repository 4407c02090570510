"""The types of table cells, and their text."""

import statistics
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from wordshapes.evaluation.intervals import Estimate
from wordshapes.report.text import format_score


@dataclass(frozen=True)
class Score:
    estimate: Estimate
    coverage: float | None = None
    has_low_coverage: bool = False
    seed_deviation: float | None = None  # the standard deviation over seeds

    @property
    def interval_text(self) -> str:
        _, low, high = self.estimate
        return "" if low is None or high is None else f"[{format_score(low)}, {format_score(high)}]"

    @property
    def coverage_text(self) -> str:
        """A percentage, rounded down so that 100% means every item."""
        return "" if self.coverage is None else f"{int(round(self.coverage * 100, 6))}%"


class Probability(float):
    """A p value or a false discovery rate."""


Cell = str | int | float | Score | None
Row = Sequence[Cell]
NO_SCORE = Score(Estimate(None, None, None))


def build_mean_score(estimate: Estimate, run_estimates: Sequence[Estimate]) -> Score:
    """Return `estimate`, with the standard deviation of `run_estimates` if there are several."""
    values = [run.value for run in run_estimates if run.value is not None]
    has_spread = len(values) > 1 and estimate.value is not None
    return Score(estimate, seed_deviation=statistics.stdev(values) if has_spread else None)


def format_cell(cell: Cell) -> str:
    """Return the text of `cell`, without a score's interval or coverage."""
    if isinstance(cell, Score):
        text = "–" if cell.estimate.value is None else format_score(cell.estimate.value)
        return text if cell.seed_deviation is None else f"{text} ±{cell.seed_deviation:.3f}"
    if isinstance(cell, Probability):
        return "<0.001" if cell < 0.001 else f"{cell:.3f}"
    if isinstance(cell, float):
        return f"{cell:z.2f}".replace("-", "−")
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def is_text_column(cells: Sequence[Cell]) -> bool:
    """Return whether `cells` are text, which is left-aligned."""
    cell_types = set(map(type, cells))
    return str in cell_types and Score not in cell_types


@cache
def estimate_text_width(text: str) -> float:
    """Return an upper estimate of the width of `text` in an unknown font, in ems."""
    return sum(map(_estimate_character_width, text))


def _estimate_character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WFA" or character in "mMW@%":
        return 1
    if character.isupper() or character in "w&#+=<>":
        return 0.78
    return 0.36 if character in " iljft.,:;'()[]-" else 0.56

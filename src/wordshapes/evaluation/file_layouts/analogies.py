"""Rows of four words, in sections that start with a line such as ": family"."""

from wordshapes.core.errors import UserError
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.file_layouts._table import read_item_table
from wordshapes.evaluation.settings import BenchmarkSettings


def read_analogies(settings: BenchmarkSettings) -> Benchmark:
    """Return the questions in `settings.path`. Without section lines, their section is "all"."""
    table = read_item_table(settings, _is_valid_row, "man woman king queen")
    section = None if any(row.cells[0].startswith(":") for row in table.rows) else "all"
    questions, sections = [], []
    for row in table.rows:
        if not _is_valid_row(row.cells):
            hint = "Fix the line or start it with #."
            raise table.build_error(row, f"expected four words, but found {row.cells}. {hint}")
        if row.cells[0].startswith(":"):
            section = " ".join(row.cells).lstrip(": ")
        elif section is None:
            raise table.build_error(row, "add a line like ': name' above, or # before a title.")
        else:
            questions.append(row.cells)
            sections.append(section)
    if not questions:
        raise UserError(f"{settings.path}: there are sections but no questions.")
    return Benchmark("analogy", questions, sections=sections)


def _is_valid_row(cells: list[str]) -> bool:
    return cells[0].startswith(":") or (len(cells) == 4 and all(cells))

"""Writes CSV files that contain users' text, safely for spreadsheet programs."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

_FORMULA_PREFIXES = tuple("=+-@\t\r'")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write `rows` to `path` as UTF-8 with a BOM, escaping text that Excel would evaluate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv_rows(file, rows)


def write_csv_rows(file: TextIO, rows: Iterable[Iterable[object]], line_end: str = "\r\n") -> None:
    """Write `rows` to the open `file`, escaping text that Excel would evaluate."""
    csv.writer(file, lineterminator=line_end).writerows(map(_escape_formula, row) for row in rows)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell

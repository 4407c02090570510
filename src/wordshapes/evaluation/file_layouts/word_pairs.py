"""Rows of two words and a rating or a boolean label. Ambiguous columns are an error."""

import re
import unicodedata
from collections.abc import Callable
from itertools import compress, pairwise, zip_longest
from typing import NamedTuple

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.file_layouts._table import ItemTable, read_item_table
from wordshapes.evaluation.settings import BenchmarkSettings
from wordshapes.readers.tables import SAMPLE_SIZE

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?", re.I)
_MISSING_VALUE = re.compile(r"|-|\?|#.+|n/?a|nan|null|none|-?inf|[+-]?[\d.,]+\D*", re.I)
_WORD_HEADING = re.compile(r"((?:word|w|term)[1a]|hyponym)|((?:word|w|term)[2b]|hypernym)")
_SCORE_HEADING = re.compile(r"(avg)?score|sim(ilarity|lex999)?|rating|label|gold|(mean|human).*")
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class _RatingType(NamedTuple):
    parse_cell: Callable[[str], float | None]
    description: str
    example_line: str

    def is_pair(self, cells: list[str]) -> bool:
        has_rating = (self.parse_cell(cell) is not None for cell in cells)
        return sum(map(bool, cells)) >= 3 and any(has_rating)


def read_word_pairs(settings: BenchmarkSettings) -> Benchmark:
    """Return the pairs in `settings.path`. The kind `direction` keeps only the true pairs."""
    rating_type = _RatingType(_parse_number, "a number", "tiger cat 7.35")
    if settings.kind in ("hypernymy", "direction"):
        rating_type = _RatingType(_parse_boolean, "true or false", "dog animal true")
    table = read_item_table(settings, rating_type.is_pair, rating_type.example_line)
    pairs, ratings = _parse_pairs(table, settings, rating_type)
    if settings.kind == "hypernymy" and len(set(ratings)) < 2:
        raise UserError(f"{settings.path}: `hypernymy` needs both true pairs and false ones.")
    if settings.kind == "direction":
        if not (pairs := list(compress(pairs, ratings))):
            raise UserError(f"{settings.path}: `direction` needs true pairs, and all are false.")
        ratings = [1.0] * len(pairs)
    return Benchmark(settings.kind, pairs, ratings)


def _parse_pairs(
    table: ItemTable, settings: BenchmarkSettings, rating_type: _RatingType
) -> tuple[list[list[str]], list[float]]:
    header = next((row.cells for row in table.preamble[::-1] if len(row.cells) >= 3), [])
    columns = _select_columns(table, header, settings, rating_type)
    fold_columns = [i for i, name in enumerate(header) if _normalize_key(name) in ("fold", "split")]
    if settings.fold is not None and len(fold_columns) != 1:
        raise UserError(f"{table.path}: `fold` needs one column headed fold or split.")
    # The last row of the preamble may be a pair with a missing rating, which must raise an error.
    unrated_rows = [row for row in table.preamble[-1:] if _is_unrated_pair(row.cells, columns)]
    # HyperLex's last heading, "SCORES..", spans several columns.
    is_width_fixed = table.delimiter == "," and header and not header[-1].endswith("..")
    pairs, ratings, folds = [], [], set()
    for row in unrated_rows + table.rows:
        *pair, rating_cell = _get_cells(row.cells, columns)
        if (rating := rating_type.parse_cell(rating_cell)) is None or not all(pair):
            raise table.build_error(
                row,
                f"expected words in columns {columns[0] + 1} and {columns[1] + 1} and "
                f"{rating_type.description} in column {columns[2] + 1}, but found {row.cells}. "
                "Fix the line or start it with #.",
            )
        if is_width_fixed and len(row.cells) > len(header):
            raise table.build_error(row, "more cells than headings. Put a decimal comma in quotes.")
        if settings.fold is not None:
            if not (fold := _normalize_key(*_get_cells(row.cells, fold_columns))):
                raise table.build_error(row, f"expected a fold in column {fold_columns[0] + 1}.")
            folds.add(fold)
        if settings.fold is None or fold == _normalize_key(settings.fold):
            pairs.append(pair)
            ratings.append(rating)
    if not pairs:
        hint = suggest_choice(str(settings.fold), sorted(folds))
        raise UserError(f"{table.path}: no pair is in the fold {settings.fold!r}. {hint}")
    return pairs, ratings


def _select_columns(
    table: ItemTable, header: list[str], settings: BenchmarkSettings, rating_type: _RatingType
) -> list[int]:
    """Return the indices of the two word columns and of the score column of `table`."""
    sample = table.rows[:: len(table.rows) // SAMPLE_SIZE + 1]
    columns = list(zip_longest(*(row.cells for row in sample), fillvalue=""))
    keys = list(map(_normalize_key, header))

    def filter_columns(test: Callable[[str], bool]) -> list[int]:
        return [i for i, cells in enumerate(columns) if 2 * sum(map(test, cells)) >= len(cells)]

    def resolve_column(value: int | str, setting: str) -> int:
        numbers = [str(index + 1) for index in range(len(columns))]
        for names in numbers, keys:
            if names.count(key := _normalize_key(value)) == 1:
                return names.index(key)
        hint = suggest_choice(str(value), header + numbers)
        raise UserError(f"{table.path}: `{setting}` is {value!r}, which is not one column. {hint}")

    def build_error(subject: str, example: str, candidates: list[int]) -> UserError:
        labels = zip(candidates, _get_cells(header or table.rows[0].cells, candidates), strict=True)
        choices = ", ".join(f"{index + 1} ({label})" for index, label in labels) or "of any kind"
        hint = f"cannot detect {subject} among columns {choices}. Set it in the entry: `{example}`."
        return table.build_error(table.rows[0], hint)

    parsers = _parse_number, rating_type.parse_cell
    numeric = filter_columns(lambda cell: any(parse(cell) is not None for parse in parsers))
    text_columns = [index for index in filter_columns(bool) if index not in numeric]
    named_columns = {
        m.lastindex: i for i, key in enumerate(keys) if (m := _WORD_HEADING.fullmatch(key))
    }
    distinct_counts = [len(set(columns[index])) for index in text_columns]
    if settings.word_columns:
        words = [resolve_column(value, "word_columns") for value in settings.word_columns]
    elif len(named_columns) == 2 and set(named_columns.values()).isdisjoint(
        numeric
    ):  # R's row names shift them.
        words = [named_columns[1], named_columns[2]]
    elif (
        len(named_columns) != 1
        and len(text_columns) > 1
        and 3 * max([0, *distinct_counts[2:]]) <= min(distinct_counts[:2])
    ):
        words = text_columns[
            :2
        ]  # Any other text column is categorical, such as the part of speech.
    else:
        raise build_error("the two words", "word_columns: [1, 2]", text_columns)
    if settings.score_column is not None:
        return [*words, resolve_column(settings.score_column, "score_column")]
    scores = [i for i in numeric if i not in words and (i > words[0] or not _is_index(columns[i]))]
    if len(scores) != 1:
        scores = [i for i, key in enumerate(keys) if _SCORE_HEADING.fullmatch(key)] or scores
    if len(scores) != 1:
        raise build_error("the score", f"score_column: {[*scores, 2][0] + 1}", scores)
    return [*words, *scores]


def _parse_number(cell: str) -> float | None:
    """Parse `cell` with a decimal point or comma. "nan" and "inf" are words, and return None."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _parse_boolean(cell: str) -> float | None:
    return value if (value := _parse_number(cell)) in (0, 1) else _BOOLEANS.get(cell.lower())


def _is_unrated_pair(cells: list[str], columns: list[int]) -> bool:
    *pair, rating_cell = _get_cells(cells, columns)
    if cells[0].startswith("#") or any(_WORD_HEADING.fullmatch(_normalize_key(c)) for c in cells):
        return False
    return all(pair) and bool(_MISSING_VALUE.fullmatch(rating_cell))


def _is_index(cells: tuple[str, ...]) -> bool:
    return all(map(str.isdecimal, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))


def _get_cells(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[column] if column < len(cells) else "" for column in columns]


def _normalize_key(value: int | str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(value)).lower())

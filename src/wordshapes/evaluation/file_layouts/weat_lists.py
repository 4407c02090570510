"""The word lists of a WEAT: lines such as "x: rose, tulip", or columns headed x, y, a and b."""

import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from wordshapes.core.errors import UserError
from wordshapes.evaluation.benchmark import WEAT_LISTS, Benchmark
from wordshapes.evaluation.file_layouts._table import read_item_table
from wordshapes.evaluation.settings import BenchmarkSettings

_LIST_LINE = re.compile(r"([xyab]) ?[:：] ?(.*)", re.IGNORECASE)


def read_weat_lists(settings: BenchmarkSettings) -> Benchmark:
    """Return the four word lists in `settings.path`."""
    table = read_item_table(settings, _is_header_or_list, "x: rose, tulip, daisy", "\t;,")
    lists: dict[str, list[str]] = {name: [] for name in WEAT_LISTS}
    if _is_header(header := table.rows[0].cells):
        for row in table.rows[1:]:
            for name, word in zip_longest(header, row.cells, fillvalue=""):
                if word and not name:
                    raise table.build_error(row, f"{word!r} is in a column that has no heading.")
                if word and name.lower() in WEAT_LISTS and row.cells != header:
                    if word.count('"') % 2:
                        raise table.build_error(row, f"{word!r} ends a multiline cell.")
                    lists[name.lower()].append(word)
    else:
        for row in table.rows:
            if not (match := _LIST_LINE.fullmatch(",".join(row.cells))):
                raise table.build_error(row, "expected x:, y:, a: or b:, followed by words.")
            words = re.split("[,;、，]", match[2])
            words = words if len(words) > 1 else match[2].split()
            lists[match[1].lower()] += filter(None, (word.strip(' "') for word in words))
    try:
        return build_weat_benchmark(lists)
    except UserError as error:
        raise UserError(f"{settings.path}: {error}") from None


def build_weat_benchmark(lists: Mapping[str, Iterable[str]]) -> Benchmark:
    """Validate `lists`, and return their benchmark without the duplicates within each list."""
    words = {name: list(dict.fromkeys(lists.get(name, ()))) for name in WEAT_LISTS}
    for name in WEAT_LISTS:
        if not words[name]:
            raise UserError(f"WEAT needs the four lists x, y, a and b, and {name} has no words.")
    for first, second in WEAT_LISTS[:2], WEAT_LISTS[2:]:
        if overlap := [word for word in words[first] if word in words[second]]:
            raise UserError(f"{overlap[0]!r} is in both {first} and {second}. Remove it from one.")
    return Benchmark("weat", [[name, word] for name in WEAT_LISTS for word in words[name]])


def _is_header(cells: list[str]) -> bool:
    names = [cell.lower() for cell in cells if cell.lower() in WEAT_LISTS]
    return sorted(names) == sorted(WEAT_LISTS) and not _LIST_LINE.fullmatch(cells[0])


def _is_header_or_list(cells: list[str]) -> bool:
    return _is_header(cells) or bool(_LIST_LINE.fullmatch(cells[0]))

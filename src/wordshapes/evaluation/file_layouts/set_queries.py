"""Rows of a query, such as "cat | dog", and its correct answers."""

import re

from wordshapes.core.errors import UserError
from wordshapes.embeddings.query import Query
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.file_layouts._table import read_item_table
from wordshapes.evaluation.settings import BenchmarkSettings

_OPERATION_NAMES = {"&": "intersection", "-": "difference", "|": "union"}
_DELIMITERS = "\t;,"  # A query contains spaces.


def read_set_queries(settings: BenchmarkSettings) -> Benchmark:
    """Return the queries in `settings.path`, with a section for each combination of operators."""
    table = read_item_table(settings, lambda row: len(row) > 1, "cat | dog\tkitten", _DELIMITERS)
    unanswered_rows = [row for row in table.preamble[-1:] if re.match(r"[^#]* [&|] ", row.cells[0])]
    header = [cell.lower() for row in table.preamble[-1:] for cell in row.cells]
    if not {"query", "answers"} <= set(header):
        header = ["query", "answers"]
    query_column, answer_column = header.index("query"), header.index("answers")
    # If the answers are the last column, they may span several cells.
    answer_slice = slice(answer_column, None if header[-1] == "answers" else answer_column + 1)
    rows, sections = [], []
    for row in unanswered_rows + table.rows:
        answers = re.findall(r"[^\s,;]+", " ".join(row.cells[answer_slice]))
        if not answers or query_column >= len(row.cells):
            raise table.build_error(row, "expected a query, a tab, and its answers.")
        try:
            query = Query.parse(row.cells[query_column])
        except UserError as error:
            raise table.build_error(row, str(error)) from None
        rows.append([str(query), *answers])
        sections.append("sum" if query.is_sum else _format_operators(query.operators))
    return Benchmark("sets", rows, sections=sections)


def _format_operators(operators: list[str]) -> str:
    names = dict.fromkeys(_OPERATION_NAMES[operator] for operator in operators)
    return " and ".join(names) or "word"

"""Parses queries such as `bank & river`, `rock - music`, `cat | dog` and `king - man + woman`."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from wordshapes.core.errors import UserError

OPERATORS = {"&": "&", "|": "|", "-": "-", "+": "+", "∩": "&", "∪": "|", "−": "-", "–": "-"}
_UNSPACED_OPERATOR = re.compile(r"(?<=\S)[＆｜＋－∩∪−](?=\S)")  # Japanese is typed without spaces.


class Term(NamedTuple):
    """The intersection of `included` minus `excluded`. Both hold indices into `Query.words`."""

    included: list[int]
    excluded: list[int]


@dataclass(frozen=True)
class Query:
    words: list[str]
    operators: list[str]  # operators[i] is between words[i] and words[i + 1].

    @classmethod
    def parse(cls, text: str) -> Query:
        """Return the query in `text`. An operator follows a word. An ASCII one needs spaces."""
        operands: list[list[str]] = [[]]
        operators = []
        tokens = text.split()
        if not any(map(_parse_operator, tokens)):  # Otherwise a word may contain an operator.
            tokens = _UNSPACED_OPERATOR.sub(r" \g<0> ", text).split()
        for token in tokens:
            operator = _parse_operator(token)
            if operator and operands[-1]:
                operators.append(operator)
                operands.append([])
            else:
                operands[-1].append(token)
        if not operands[-1]:
            raise UserError(f"The query {text!r} should end with a word, as in 'bank & river'.")
        if "+" in operators and {"&", "|"} & set(operators):
            raise UserError(f"The query {text!r} mixes + with & or |. Only - combines with +.")
        return cls([" ".join(tokens) for tokens in operands], operators)

    @classmethod
    def parse_in_vocabulary(cls, text: str, words: list[str]) -> Query:
        """Return the query in `text`. An entry of `words`, such as "r & b", stays one word."""
        if not isinstance(text, str):
            raise UserError(f"query should be one string, such as 'a + b', not {text!r:.60}.")
        folded_text = unicodedata.normalize("NFKC", text)  # for an entry such as "r&d"
        spellings = {text} if text == folded_text else {text, folded_text, folded_text.lower()}
        return cls.parse(text) if spellings.isdisjoint(words) else cls([text], [])

    def __str__(self) -> str:
        pairs = zip(self.operators, self.words[1:], strict=True)
        return self.words[0] + "".join(f" {operator} {word}" for operator, word in pairs)

    @property
    def is_sum(self) -> bool:
        return "+" in self.operators

    @property
    def signs(self) -> list[int]:
        return [1, *(-1 if operator == "-" else 1 for operator in self.operators)]

    @property
    def terms(self) -> list[Term]:
        """The query as a union of terms, with operators applied from left to right."""
        terms = [Term([0], [])]
        for index, operator in enumerate(self.operators, start=1):
            if operator == "|":
                terms.append(Term([index], []))
            else:
                for term in terms:
                    (term.included if operator == "&" else term.excluded).append(index)
        return terms


def _parse_operator(token: str) -> str | None:
    return OPERATORS.get(unicodedata.normalize("NFKC", token))

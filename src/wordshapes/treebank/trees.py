"""Sentences, and the distances and depths in their trees."""

import unicodedata
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

NO_LABEL = "_"
MAX_WORDS = 2000  # in a sentence; time and memory grow with the square of its length

Punctuation = Literal["upos", "xpos", "form"]
_PENN_PUNCTUATION = {",", ".", ":", "''", "``", "-LRB-", "-RRB-"}


@dataclass(frozen=True)
class Sentence:
    """Words, with their annotation if they come from a treebank."""

    words: list[str]
    heads: list[int] = field(default_factory=list)  # 1-based word indexes; 0 for the root
    relations: list[str] = field(default_factory=list)
    upos: list[str] = field(default_factory=list)
    xpos: list[str] = field(default_factory=list)
    id: str = ""
    source: str = ""  # the split in its file's name, or "all"; it may be assigned to another
    number: int = 0  # its 0-based index in `source`
    lemmas: list[str] = field(default_factory=list)
    feats: list[str] = field(default_factory=list)  # as in the file: "Number=Sing|Person=3"
    deps: list[str] = field(default_factory=list)
    misc: list[str] = field(default_factory=list)

    def get_labels(self, name: str) -> list[str]:
        """Return each word's value of `name`, such as `xpos` or `feats.Number`, or NO_LABEL."""
        column, _, key = name.partition(".")
        cells = getattr(self, column) or [NO_LABEL] * len(self.words)
        return [parse_attributes(cell).get(key) or NO_LABEL for cell in cells] if key else cells

    def get_punctuation_mask(self, rule: Punctuation) -> list[bool]:
        """Return whether each word is punctuation, judged by the column that `rule` names."""
        if rule == "upos":
            return [tag == "PUNCT" for tag in self.upos]
        if rule == "xpos":
            return [tag in _PENN_PUNCTUATION for tag in self.xpos]
        return [all(unicodedata.category(c)[0] == "P" for c in word) for word in self.words]


def parse_attributes(cell: str) -> dict[str, str]:
    """Return the KEY=VALUE pairs of a FEATS or MISC `cell`."""
    return dict(pair.split("=", 1) for pair in cell.split("|") if "=" in pair)


def strip_subtype(relation: str) -> str:
    """Return `relation` without its subtype: `nmod` for `nmod:poss`."""
    return relation.partition(":")[0]


def compute_tree_metrics(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return distances (trees, n, n) and depths (trees, n), in edges, from `heads` (trees, n)."""
    tree_count, length = heads.shape
    # is_ancestor[t, i, k] is 1 if word k is word i or one of its ancestors.
    is_ancestor = np.zeros((tree_count, length, length), np.float32)
    tree, word = np.indices(heads.shape).reshape(2, -1)
    ancestor = word
    while len(ancestor):
        is_ancestor[tree, word, ancestor] = 1
        ancestor = heads[tree, ancestor] - 1
        tree, word, ancestor = np.stack([tree, word, ancestor])[:, ancestor >= 0]
    ancestor_counts = is_ancestor.sum(-1)
    common_counts = is_ancestor @ is_ancestor.swapaxes(1, 2)
    distances = ancestor_counts[:, :, None] + ancestor_counts[:, None, :] - 2 * common_counts
    return distances, ancestor_counts - 1

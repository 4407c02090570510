"""Groups a split's sentences by length, so that no tensor needs padding or a mask."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.probes.decoding import decode_spanning_trees
from wordshapes.treebank.trees import Punctuation, Sentence, compute_tree_metrics, strip_subtype


@dataclass(frozen=True)
class SentenceGroup:
    """Sentences of n words each, with their gold annotation as arrays."""

    sentences: list[Sentence]
    indices: np.ndarray  # (sentences,): indices in the split
    rows: np.ndarray  # (sentences, n): row indices in the stored vectors
    heads: np.ndarray  # (sentences, n)
    distances: np.ndarray  # (sentences, n, n)
    depths: np.ndarray  # (sentences, n)

    def get_labels(self, name: str) -> np.ndarray:
        """Return each word's value of `name`, such as `upos` or `feats.Number`: (sentences, n)."""
        return np.array([sentence.get_labels(name) for sentence in self.sentences])

    @cached_property
    def tags(self) -> np.ndarray:
        return self.get_labels("upos")

    @cached_property
    def relations(self) -> np.ndarray:
        return np.array([[*map(strip_subtype, s.relations)] for s in self.sentences])


@dataclass(frozen=True)
class GoldGroup(SentenceGroup):
    """A group with the additional arrays that scoring needs."""

    punctuation: np.ndarray  # (sentences, n): a boolean mask
    edges: np.ndarray  # (sentences, n): heads, with 0 for the root and for punctuation


def group_by_length(sentences: Sequence[Sentence], starts: Sequence[int]) -> list[SentenceGroup]:
    """Return `sentences` in groups of ascending length. `starts` has their first row indices."""
    indices_by_length = defaultdict(list)
    for index, sentence in enumerate(sentences):
        indices_by_length[len(sentence.words)].append(index)
    groups = []
    for length, indices in sorted(indices_by_length.items()):
        rows = np.add.outer([starts[index] for index in indices], np.arange(length))
        members = [sentences[index] for index in indices]
        heads = np.array([sentence.heads for sentence in members])
        groups.append(
            SentenceGroup(members, np.array(indices), rows, heads, *compute_tree_metrics(heads))
        )
    return groups


def build_gold_groups(
    sentences: Sequence[Sentence], starts: Sequence[int], rule: Punctuation
) -> list[GoldGroup]:
    """Return the length groups of `sentences`, with punctuation identified by `rule`."""
    if rule == "upos" and all(tag == "_" for sentence in sentences for tag in sentence.upos):
        rule = "form"
    masks = [sentence.get_punctuation_mask(rule) for sentence in sentences]
    if not any(map(any, masks)):
        _check_unpunctuated(sentences, rule)
    groups = []
    for group in group_by_length(sentences, starts):
        mask = np.array([masks[index] for index in group.indices])
        # These equal the treebank's edges, except where a punctuation mark has dependents.
        edges = decode_spanning_trees(group.distances, group.depths, mask) * ~mask
        groups.append(GoldGroup(**vars(group), punctuation=mask, edges=edges))
    return groups


def _check_unpunctuated(sentences: Sequence[Sentence], rule: Punctuation) -> None:
    """A `rule` that does not match the tag set would silently include punctuation in the scores."""
    if (
        sum(sentence.get_punctuation_mask("form")[-1] for sentence in sentences)
        > len(sentences) / 4
    ):
        has_upos = any("PUNCT" in sentence.upos for sentence in sentences)
        hint = f"Set `punctuation: {'upos' if has_upos else 'form'}`."
        raise UserError(f"`punctuation: {rule}` matches no punctuation in this treebank. {hint}")

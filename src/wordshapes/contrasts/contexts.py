"""An inverted index of the texts, and each word's mean context vector in each unit of documents."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wordshapes.contrasts.duplicates import find_duplicates
from wordshapes.contrasts.groups import EXCLUDED, Grouping, count_units
from wordshapes.contrasts.kernels import add_contexts, fill_postings
from wordshapes.contrasts.segments import split_into_segments
from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.corpus import LINE_END
from wordshapes.corpus.texts import Texts
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.text_vectors import compute_rarity_weights
from wordshapes.embeddings.vocabulary import MISSING, Vocabulary

# The n occurrences of a word in one segment are correlated, so each has weight 1 / n**exponent.
BURST_EXPONENT = 0.7
MAX_COMPONENTS = 63  # More principal components are slower, and do not increase the test's power.
MIN_LOGGED_DUPLICATE_FRACTION = 0.05
MIN_COMPOSED_COUNT = 5  # An import composes vectors only for words with this count in the texts.


class UnitContexts(NamedTuple):
    """One word's mean contexts, with a row for each unit in which it has a context."""

    vectors: np.ndarray  # (units, components)
    weights: np.ndarray  # (units,)
    groups: np.ndarray  # (units,)
    strata: np.ndarray  # (units,)

    def select(self, rows: np.ndarray) -> UnitContexts:
        """Return the units at `rows`, a mask or indices."""
        return UnitContexts(*(array[rows] for array in self))

    def select_mixed_strata(self) -> UnitContexts:
        """Return the units of the strata that have several groups, sorted by renumbered stratum."""
        is_mixed = np.count_nonzero(count_units(self.groups, self.strata), axis=1) > 1
        order = np.argsort(self.strata, kind="stable")
        units = self.select(order[is_mixed[self.strata[order]]])
        return units._replace(strata=(is_mixed.cumsum() - 1)[units.strata])

    def estimate_squared_norm(self) -> float:
        """Return the squared norm of the mean context, minus its sampling variance."""
        fractions = self.weights / self.weights.sum()
        deviations = self.vectors - (mean := fractions @ self.vectors)
        return float(mean @ mean - fractions**2 @ np.vecdot(deviations, deviations))


def compute_baseline(squared_norms: Sequence[float]) -> float:
    """Return the squared distance between unrelated words, whose contexts are about orthogonal."""
    return max(2 * float(np.mean(squared_norms)), 1e-10)


class ContextIndex:
    """The occurrences of a model's words in `texts`. A `word_id` is a row of `vocabulary`."""

    @threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
    def __init__(self, model: Model, texts: Texts, grouping: Grouping, seed: int) -> None:
        self.vocabulary, shapes = _select_words(model, texts)
        self.words, self.texts, self.grouping = self.vocabulary.words, texts, grouping
        unknown_id = len(self.words)  # All out-of-vocabulary words share one extra row of zeros.
        rows = self.vocabulary.find_rows(texts.words) % (unknown_id + 1)
        self.ids = np.append(rows, LINE_END).astype(np.int32)[texts.ids]
        document_lengths = np.diff(texts.starts)
        token_groups = np.repeat(grouping.groups, document_lengths)
        self.ids[token_groups == EXCLUDED] = LINE_END

        counts = np.zeros((len(grouping.labels), unknown_id + 2), np.int64)  # LINE_END is last.
        np.add.at(counts, (token_groups, self.ids), 1)
        self.token_counts = counts[:, :-1].sum(axis=1)  # (groups,) with duplicates
        if not self.token_counts.all():
            label = grouping.labels[self.token_counts.argmin()]
            raise UserError(f"the group {label!r} has no document with text.")
        self.word_counts = counts[:, :unknown_id].copy()  # (groups, V) with duplicates

        documents = np.flatnonzero((grouping.groups != EXCLUDED) & (document_lengths > 0))
        is_duplicate = find_duplicates(texts, documents, np.random.default_rng(seed))
        np.subtract.at(counts, (token_groups[is_duplicate], self.ids[is_duplicate]), 1)
        self.ids[is_duplicate] = LINE_END
        fraction = np.count_nonzero(is_duplicate) / self.token_counts.sum()
        if fraction >= MIN_LOGGED_DUPLICATE_FRACTION:
            log_message(f"{fraction:.0%} of the tokens are duplicates. Each text counts once.")
        self.unique_counts = counts[:, :unknown_id]  # (groups, V) without duplicates
        self.segments = split_into_segments(document_lengths, grouping)

        self.posting_starts = np.append(0, counts[:, :-1].sum(axis=0).cumsum())
        self.postings = np.empty(self.posting_starts[-1], np.int64)
        fill_postings(self.ids, self.posting_starts.copy(), self.postings)

        weights = compute_rarity_weights(self.unique_counts.sum(axis=0))
        vectors = l2_normalize(model.compute_directions(shapes))
        vectors = _project_vectors(vectors, self.unique_counts * weights)
        self.table = np.zeros((unknown_id + 1, vectors.shape[1] + 1), np.float32)
        self.table[:-1, :-1], self.table[:-1, -1] = vectors * weights[:, None], weights

    def find_occurrences(self, word_id: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of `word_id` in `self.ids`, and the document of each."""
        positions = self.postings[self.posting_starts[word_id] : self.posting_starts[word_id + 1]]
        return positions, np.searchsorted(self.texts.starts, positions, side="right") - 1

    def sum_contexts(
        self, positions: np.ndarray, output_rows: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Sum the contexts at `positions` times `weights` into `output_rows`, as `add_contexts`."""
        sums = np.zeros((output_rows.max(initial=-1) + 1, self.table.shape[1]), np.float32)
        add_contexts(self.ids, positions, output_rows, weights, self.table, sums)
        return sums

    def compute_unit_contexts(self, word_id: int) -> UnitContexts:
        """Return the mean context of `word_id` in each unit."""
        positions, documents = self.find_occurrences(word_id)
        units = self.grouping.units[documents]
        _, first_indices, unit_rows = np.unique(units, return_index=True, return_inverse=True)
        segments = self.segments.get_indices(documents, positions - self.texts.starts[documents])
        _, inverse, counts = np.unique(segments, return_inverse=True, return_counts=True)
        sums = self.sum_contexts(positions, unit_rows, (counts**-BURST_EXPONENT)[inverse])
        has_context = sums[:, -1] > 0  # False if the word is alone on its line, as in a heading.
        sums, weights = sums[has_context, :-1], sums[has_context, -1]
        documents = documents[first_indices[has_context]]
        groups, strata = self.grouping.groups[documents], self.grouping.strata[documents]
        return UnitContexts(sums / weights[:, None], weights, groups, strata)


def _select_words(model: Model, texts: Texts) -> tuple[Vocabulary, np.ndarray]:
    """Return the words to index, and their shapes. An import is limited to `texts`."""
    if model.counts is not None:
        return model.vocabulary, model.shapes
    rows = model.vocabulary.find_rows(texts.words)
    is_frequent = np.bincount(texts.ids + 1, minlength=len(rows) + 1)[1:] >= MIN_COMPOSED_COUNT
    composed_words = map(str.lower, compress(texts.words, (rows == MISSING) & is_frequent))
    words = sorted({*(model.words[row] for row in rows[rows != MISSING]), *composed_words})
    if not (words := list(compress(words, model.knows(words)))):
        raise UserError("the model has none of the words of the texts.")
    return Vocabulary(words, None), model.look_up(words)


def _project_vectors(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the principal components of (V, dim) `vectors` under (groups, V) `weights`."""
    fractions = (weights / weights.sum(axis=1, keepdims=True).clip(min=1e-9)).astype(np.float32)
    vectors = vectors - fractions.mean(axis=0) @ vectors
    variances, axes = np.linalg.eigh((vectors.T * fractions.mean(axis=0)) @ vectors)
    # Partial whitening, so that a few high-variance topics do not dominate the distances.
    vectors = vectors @ (axes / variances.clip(min=1e-9) ** 0.25)[:, -MAX_COMPONENTS:]
    # A difference in style shifts every word's context, and would rank the most frequent words
    # first. So project out the largest differences between the groups' mean vectors.
    means = fractions @ vectors
    axis_count = min(len(means) - 1, max(1, vectors.shape[1] // 16))
    style_axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).Vh[:axis_count]
    return vectors - vectors @ style_axes.T @ style_axes

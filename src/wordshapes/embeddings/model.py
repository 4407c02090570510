"""The base class of word models: the queries that every shape supports, and its hooks."""

from __future__ import annotations  # `inspect.signature` would evaluate TYPE_CHECKING names.

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.embeddings.cosines import CosineIndex, l2_normalize
from wordshapes.embeddings.keyed_vectors import build_keyed_vectors
from wordshapes.embeddings.query import Query
from wordshapes.embeddings.ranking import select_top_words
from wordshapes.embeddings.stability import compute_score_interval
from wordshapes.embeddings.table import ShapeTable
from wordshapes.embeddings.vocabulary import MISSING, UnknownWordError, to_word_list

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from matplotlib.figure import Figure

PairScore = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (n, width), (n, width) -> (n,)
WordGroups = dict[str, str]  # Maps a seed word, and each of its neighbors, to that seed word.

MAX_PLOTTED_WORDS = 200


class Model(ShapeTable, ABC):
    """The queries on a table of V shapes. Each kind of shape is a subclass that defines hooks."""

    extra_scores: ClassVar[tuple[str, ...]] = ()  # Keys of `scores` that benchmarks also record.
    log_scores: ClassVar[tuple[str, ...]] = ()  # Keys of `scores` whose values are logarithms.

    def similarity(self, a: str, b: str, score: str = "similarity") -> float:
        """Return the value of `score`, a key of `scores`, for the words `a` and `b`."""
        if score not in self.scores:
            hint = suggest_choice(score, self.scores)
            raise UserError(f"The model has no score {score!r}. {hint}")
        return self.scores[score](self.look_up([a]), self.look_up([b])).item()

    def most_similar(self, query: str | Query | ArrayLike, k: int = 10) -> list[tuple[str, float]]:
        """Return the top `k` (word, score) for `query`: a word, `bank & river`, or a vector."""
        if isinstance(query, str | Query):
            return select_top_words(self.words, self.score_query(self.parse_query(query)), k)
        return select_top_words(self.words, self._score_vector(query), k)

    def group_neighbors(self, seed_words: list[str], k: int) -> WordGroups:
        """Return `seed_words` and the `k` nearest neighbors of each, mapped to their seed word."""
        groups = {seed: seed for seed in seed_words}
        for seed in seed_words:
            for neighbor, _ in self.most_similar(Query([seed], []), k):
                groups.setdefault(neighbor, seed)
        return groups

    def parse_query(self, query: str | Query) -> Query:
        """Return `query` parsed. A vocabulary entry, such as "rock & roll", stays one word."""
        return query if isinstance(query, Query) else Query.parse_in_vocabulary(query, self.words)

    def score_query(self, query: Query) -> np.ndarray:
        """Return the (V,) scores of the vocabulary for `query`, with -inf for `query.words`."""
        try:
            shapes = self.look_up(query.words)
        except UnknownWordError as error:
            unknown_word = next(compress(query.words, ~self.knows(query.words)))
            if set(unknown_word) & set("&|+-() "):
                hint = "Join words as in 'a & b - c': spaces around operators, and no brackets."
                raise UnknownWordError(f"{error} {hint}") from None
            raise
        if query.is_sum:
            # The cosine with the signed sum gives the same ranking as the signed sum of cosines.
            signed_sum = np.array(query.signs, np.float32) @ l2_normalize(self.as_points(shapes))
            scores = self.compute_cosines(signed_sum)
        else:
            terms = [
                (shapes[included_shapes], shapes[excluded_shapes])
                for included_shapes, excluded_shapes in query.terms
            ]
            scores = np.max([self.term_scores(*term) for term in terms], axis=0)
            if (shapes != shapes[0]).any():  # Otherwise `a & a` would differ from `a`.
                scores *= self.set_query_weights
        rows = self.vocabulary.find_rows(query.words)
        scores[rows[rows != MISSING]] = -np.inf
        return scores

    def compute_cosines(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., V) cosines of `points` with `as_points` of every word."""
        return self._point_index.compute_cosines(points)

    def interval(self, a: str, b: str, score: str = "similarity") -> tuple[float, float]:
        """Return the 95% interval of `similarity(a, b, score)`, estimated from `resamples`."""
        value = self.similarity(a, b, score)
        samples = [model.similarity(a, b, score) for model in self._select_resamples([a, b])]
        low, high = compute_score_interval(value, samples)
        return (max(low, -1.0), min(high, 1.0)) if score == "similarity" else (low, high)

    def recurrence(self, query: str | Query, k: int = 10) -> list[tuple[str, float, float]]:
        """Return the top `k` (word, score, fraction of resamples with the word in their top `k`).

        A resample that lacks a word of `query` counts only in the denominator.
        """
        query = self.parse_query(query)
        neighbors = self.most_similar(query, k)
        rankings = (model.most_similar(query, k) for model in self._select_resamples(query.words))
        hit_counts = Counter(word for ranking in rankings for word, _ in ranking)
        return [(word, score, hit_counts[word] / len(self.resamples)) for word, score in neighbors]

    def embed(self, texts: Iterable[Any], tokenize: dict[str, Any] | None = None) -> np.ndarray:
        """Return one unit vector for each of `texts`: the weighted mean of its word vectors.

        The corpus's tokenizer settings apply, except for those that `tokenize` overrides.
        """
        from wordshapes.embeddings import text_vectors  # Imports SciPy, which is slow.

        documents, is_known, vectors, weights = self._look_up_texts(texts, tokenize)
        return text_vectors.sum_word_vectors(documents, is_known, vectors * weights[:, None])

    def project_texts(
        self,
        texts: Iterable[Any],
        positive: Iterable[str],
        negative: Iterable[str],
        tokenize: dict[str, Any] | None = None,
    ) -> np.ndarray:
        """Return a score for each of `texts`, from the words `negative` (below 0) to `positive`.

        It counts the words that are strongly associated with either list. `tokenize`: see `embed`.
        """
        from wordshapes.embeddings import axes, text_vectors

        shapes = self.look_up(positive), self.look_up(negative), self.shapes
        references = (l2_normalize(self.compute_directions(table)) for table in shapes)
        documents, is_known, vectors, weights = self._look_up_texts(texts, tokenize)
        loadings = axes.compute_axis_loadings(vectors, *references)
        return text_vectors.average_word_scores(documents, is_known, loadings * weights)

    def plot(self, words: Iterable[str], neighbours: int = 0) -> Figure:
        """Return a matplotlib figure of `words`, with `neighbours` nearest words added for each."""
        words = to_word_list(words)
        self._check_plot_size(len(set(words)) * (1 + neighbours))
        groups = self.group_neighbors(words, neighbours) if neighbours else dict.fromkeys(words, "")
        # A relative name keeps drawing code out of the code digests of the scoring stages.
        drawing = import_module(".drawing", __package__)
        return drawing.plot_projection(groups, self.compute_directions(self.look_up(list(groups))))

    def to_gensim(self, boxes: str | None = None) -> KeyedVectors:
        """Return a copy as KeyedVectors. A box model needs `boxes`: "centres" or "corners"."""
        return build_keyed_vectors(self.words, self.to_export(boxes), self.counts)

    # Hooks. A subclass implements the first two, and overrides the others as needed.

    @abstractmethod
    def similarities(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the (n,) row-wise similarities of the (n, width) shapes `a` and `b`."""

    @abstractmethod
    def term_scores(self, included_shapes: np.ndarray, excluded_shapes: np.ndarray) -> np.ndarray:
        """Return (V,) scores for matching all `included_shapes` and none of `excluded_shapes`."""

    def entailments(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return (n,) scores for each shape in `a` being a hyponym of that row of `b`."""
        return self.similarities(a, b)

    @property
    def scores(self) -> dict[str, PairScore]:
        """The score functions that `similarity` accepts, by name."""
        return {"similarity": self.similarities}

    @cached_property
    def set_query_weights(self) -> np.ndarray:
        """The (V,) factors in [0, 1] that scale the scores of a query with &, - or |."""
        return np.ones(len(self), np.float32)

    def compute_directions(self, shapes: np.ndarray) -> np.ndarray:
        """Return one vector per row of `shapes`, such that their cosines equal `similarities`."""
        return self.as_points(shapes)

    def score_vocabulary(self, shapes: np.ndarray) -> np.ndarray:
        """Return the (n, V) scores by which `most_similar` ranks the neighbors of `shapes`."""
        return np.stack([self.term_scores(shape[None], shapes[:0]) for shape in shapes])

    def as_points(self, shapes: np.ndarray) -> np.ndarray:
        """Return `shapes` as vectors that analogies can add and subtract."""
        return shapes

    def to_export(self, representation: str | None) -> np.ndarray:
        """Return one vector per word to export, in `representation` if the shape has several."""
        return self.shapes

    def figure_data(self, groups: WordGroups) -> dict[str, Any]:
        """Return the details.json entries about `groups` that the shape's `pictures` reads."""
        return {}

    def _check_plot_size(self, word_count: int) -> None:
        if not 2 <= word_count <= MAX_PLOTTED_WORDS:
            raise UserError(f"A figure needs 2 to {MAX_PLOTTED_WORDS} words, neighbors included.")

    def _look_up_texts(
        self, texts: Iterable[Any], tokenize: dict[str, Any] | None
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Return `texts` tokenized, a mask of their known words, and those vectors and weights."""
        from wordshapes.embeddings import text_vectors

        documents = text_vectors.tokenize_for_model(self.saved.info, texts, tokenize)
        is_known = self.knows(documents.words)
        words = list(compress(documents.words, is_known))
        vectors = l2_normalize(self.compute_directions(self.look_up(words)))
        rows = self.vocabulary.find_rows(words)
        weights = text_vectors.compute_word_weights(self.words, self.counts)[rows]
        weights[rows == MISSING] = 1  # Composed words get the weight of the rarest words.
        return documents, is_known, vectors, weights

    def _score_vector(self, query: Any) -> np.ndarray:
        vector = np.asarray(query)
        width = self.compute_directions(self.shapes[:1]).shape[1]
        if vector.dtype.kind not in "iuf" or vector.shape not in [(width,), (1, width)]:
            raise UserError(
                f"query should be one string, such as 'king + queen', or one vector of {width} "
                f"numbers, not {query!r:.60}."
            )
        if not (np.isfinite(vector).all() and vector.any()):
            raise UserError("The query vector has no direction: it is all zeros, or not finite.")
        return self._direction_index.compute_cosines(vector.ravel().astype(np.float32))

    @cached_property
    def _point_index(self) -> CosineIndex:
        return CosineIndex(self.as_points(self.shapes))

    @cached_property
    def _direction_index(self) -> CosineIndex:
        return CosineIndex(self.compute_directions(self.shapes))

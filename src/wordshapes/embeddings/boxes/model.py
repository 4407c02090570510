"""Words as boxes, compared by their overlap. A is the box of the word a, and |A| is its volume."""

from __future__ import annotations  # `inspect.signature` would evaluate TYPE_CHECKING names.

from collections.abc import Iterable
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.boxes.algebra import Box, split_corners
from wordshapes.embeddings.boxes.correlation import CorrelationIndex
from wordshapes.embeddings.boxes.figure_data import BoxView, compute_box_view, sample_volumes
from wordshapes.embeddings.boxes.regions import (
    Region,
    get_words,
    intersect_shapes,
    score_containment,
)
from wordshapes.embeddings.boxes.table import BoxTable
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.model import Model, PairScore, WordGroups
from wordshapes.embeddings.query import Query
from wordshapes.embeddings.ranking import compute_frequency_weights, select_top_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CANDIDATE_COUNT = 2000  # Containment is scored for this many of the most correlated words.


class Boxes(BoxTable, Model):
    """Wherever a method takes a word, it also takes a box, such as an `intersect_words` result."""

    extra_scores = ("overlap", "published")
    log_scores = ("overlap", "published", "log_conditional")

    def parse_box(self, text: str) -> str | Box:
        """Return the word or the intersection that `text` names, such as "bank & river"."""
        query = self.parse_query(text)
        if set(query.operators) - {"&"}:
            raise UserError(f"{text!r} is not a box. Join words only with &.")
        return self.intersect_words(query.words) if query.operators else query.words[0]

    def parse_query(self, query: str | Query | Box) -> Query:
        if not isinstance(query, Box):
            return super().parse_query(query)
        words = self._require_words([query])
        return Query(words, ["&"] * (len(words) - 1))

    def most_similar(self, query: Any, k: int = 10) -> list[tuple[str, float]]:
        """Return the top `k` (word, score) for `query`: a word, `a & b`, a box or a vector."""
        is_region = isinstance(query, Region) and query.words
        return super().most_similar(self.parse_query(query) if is_region else query, k)

    def find_contained(self, word: str | Box, k: int = 10) -> list[tuple[str, float]]:
        """Return the top `k` (word, score) of the smaller boxes that are most inside `word`."""
        return self._rank_containment(word, k, is_outer=True)

    def find_containing(self, word: str | Box, k: int = 10) -> list[tuple[str, float]]:
        """Return the top `k` (word, score) of the larger boxes that most contain `word`."""
        return self._rank_containment(word, k, is_outer=False)

    def similarity(self, a: Any, b: Any, score: str = "similarity") -> float:
        """Return `score` for `a` and `b`, each a word or a box. An empty one has only P = 0."""
        value = super().similarity(a, b, score)
        self._reject_empty(a)
        if score in ("conditional", "log_conditional") and self.intersect_words([b]).is_empty:
            return 0.0 if score == "conditional" else -np.inf
        self._reject_empty(b)
        return value

    def published_similarity(self, a: str | Box, b: str | Box) -> float:
        """Return log|A∩B| for `a` and `b`, the score of Dasgupta et al. (2022)."""
        return self.similarity(a, b, "published")

    def conditional(self, a: str | Box, b: str | Box) -> float:
        """Return P(b|a): the fraction of `a`'s box that is inside `b`'s."""
        return self.similarity(a, b, "conditional")

    def log_conditional(self, a: str | Box, b: str | Box) -> float:
        """Return log P(b|a) for `a` and `b`."""
        return self.similarity(a, b, "log_conditional")

    def interval(self, a: Any, b: Any, score: str = "similarity") -> tuple[float, float]:
        for model in self._select_resamples([a, b]):
            for operand in a, b:
                model._reject_empty(operand, " in a resample")
        if score != "conditional":
            return super().interval(a, b, score)
        low, high = np.exp(super().interval(a, b, "log_conditional")).tolist()
        return low, min(high, 1.0)

    def plot(self, words: Iterable[str | Box], neighbours: int = 0) -> Figure:
        """Return a figure of `words`, with `neighbours` nearest words added for each.

        An intersection is drawn with the words that form it.
        """
        seeds = self._list_operands(words)
        view_words: list[str | Box] = [*self._expand_regions(seeds)]
        self._check_plot_size(len(view_words) + len(seeds) * neighbours)
        for seed in seeds if neighbours else ():
            query = Query([seed], []) if isinstance(seed, str) else seed
            view_words += [word for word, _ in self.most_similar(query, neighbours)]
        # A relative name keeps drawing code out of the code digests of the scoring stages.
        return import_module(".drawing", __package__).plot_boxes(self.compute_view(view_words))

    @property
    def scores(self) -> dict[str, PairScore]:
        return super().scores | {
            "overlap": self._compute_normalized_overlaps,
            "published": self._compute_overlaps,
            "conditional": lambda a, b: np.exp(self.entailments(a, b)),
            "log_conditional": self.entailments,
        }

    def similarities(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the directions' cosines, as 1 - distance²/2, which is exactly 1 if `a` == `b`."""
        delta = l2_normalize(self.compute_directions(a)) - l2_normalize(self.compute_directions(b))
        return (1 - np.vecdot(delta, delta) / 2).clip(min=-1)

    def entailments(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return log P(b|a) for each row of `a` and `b`."""
        boxes = split_corners(a.astype(float)), split_corners(b.astype(float))
        return self.hard_algebra.compute_log_fractions(*boxes).sum(axis=-1)

    def term_scores(self, included_shapes: np.ndarray, excluded_shapes: np.ndarray) -> np.ndarray:
        """Return joint scores for `included_shapes` and their intersection, or -inf if it is empty.

        The part that `excluded_shapes` explain is subtracted. Removing their volume has no effect,
        since |A∩X| - |A∩B∩X| gives the same ranking as |A∩X|.
        """
        shape = intersect_shapes(included_shapes)
        if (included_shapes != shape).any() and self._is_empty(shape):
            return np.full(len(self), -np.inf, np.float32)
        direction, index = self.compute_directions(shape), self._correlations.index
        operands = self.compute_directions(np.unique(included_shapes, axis=0))
        scores = index.compute_joint_scores(direction, operands)
        if len(excluded_shapes):
            negative = l2_normalize(self.compute_directions(excluded_shapes))
            weights = (negative @ l2_normalize(direction))[:, None].clip(min=0)
            scores -= (weights * index.compute_cosines(negative)).max(axis=0)
        return scores

    @cached_property
    def set_query_weights(self) -> np.ndarray:
        return compute_frequency_weights(self.counts, len(self))

    def compute_directions(self, shapes: np.ndarray) -> np.ndarray:
        """Return the overlap gradients of `shapes`, minus their mean over the vocabulary."""
        return self._correlations.compute_directions(split_corners(shapes))

    def score_vocabulary(self, shapes: np.ndarray) -> np.ndarray:
        return self._correlations.index.compute_cosines(self.compute_directions(shapes))

    def as_points(self, shapes: np.ndarray) -> np.ndarray:
        """Return `shapes` centered: as accurate for analogies as sums of overlaps, and faster."""
        return shapes - self._mean_shape

    def to_export(self, representation: str | None) -> np.ndarray:
        if representation not in ("centres", "corners"):
            raise UserError(
                "These formats store vectors, whose cosines are not the similarities of boxes. "
                "To export boxes as vectors, pass --boxes centres or --boxes corners "
                '(in Python, boxes="centres").'
            )
        return (self.lower + self.upper) / 2 if representation == "centres" else self.shapes

    def figure_data(self, groups: WordGroups) -> dict[str, Any]:
        """Return a view of the first one or two words of each of `groups`, and sampled volumes."""
        seeds = dict.fromkeys(groups.values())
        members = [[word for word in groups if groups[word] == seed] for seed in seeds]
        words = [word for group in members for word in group[: 1 if len(seeds) > 3 else 2]]
        view = self.compute_view(words) if len(words) > 1 else None
        return {"box_view": view, **sample_volumes(self.words, self.counts, self.log_volumes)}

    def compute_view(self, words: Iterable[str | Box]) -> BoxView:
        """Return the overlaps of `words`, and of the words that form any intersection in them."""
        return compute_box_view(self._expand_regions(words), self.hard_algebra)

    def _expand_regions(self, words: Iterable[str | Box]) -> list[Region]:
        """Return the distinct regions of `words`, each preceded by those of its own words."""
        groups = ([*get_words(word), word] for word in self._list_operands(words))
        regions = (self.intersect_words([word]) for word in chain(*groups))
        return list({region.words or region: region for region in regions}.values())

    def _rank_containment(self, word: str | Box, k: int, is_outer: bool) -> list[tuple[str, float]]:
        region = self.intersect_words([word])
        scores = np.full(len(self), -np.inf, np.float32)
        if not region.is_empty:
            correlations = self.score_vocabulary(np.concatenate(region))
            count = min(max(CANDIDATE_COUNT, k), len(self))
            rows = np.argpartition(-correlations, count - 1)[:count]
            candidates = Box(self.lower[rows], self.upper[rows])
            inner, outer = (candidates, region) if is_outer else (region, candidates)
            scores[rows] = score_containment(
                inner, outer, self._correlations.mean_box, self.hard_algebra
            )
            scores[self.vocabulary.find_rows(region.words)] = -np.inf
        return select_top_words(self.words, scores, k)

    def _score_vector(self, query: Any) -> np.ndarray:
        if not isinstance(query, Box):
            return super()._score_vector(query)
        if (region := self.intersect_words([query])).is_empty:
            return np.full(len(self), -np.inf)
        return self.score_vocabulary(np.concatenate(region))

    def _compute_overlaps(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.algebra.log_volume(self.algebra.intersect(split_corners(a), split_corners(b)))

    def _compute_normalized_overlaps(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        self_overlaps = self._compute_overlaps(a, a) + self._compute_overlaps(b, b)
        return self._compute_overlaps(a, b) - self_overlaps / 2

    @cached_property
    def _mean_shape(self) -> np.ndarray:
        return self.shapes.mean(axis=0)

    @cached_property
    def _correlations(self) -> CorrelationIndex:
        return CorrelationIndex(Box(self.lower, self.upper), self.counts, self.algebra)

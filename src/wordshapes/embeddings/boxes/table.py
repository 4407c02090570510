"""The boxes of a model's words, with their intersections and volumes."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra, split_corners
from wordshapes.embeddings.boxes.correlation import map_blocks
from wordshapes.embeddings.boxes.regions import Region, format_operand, get_words, intersect_shapes
from wordshapes.embeddings.readonly import view_read_only
from wordshapes.embeddings.table import ShapeTable
from wordshapes.embeddings.vocabulary import to_word_list

# In temperatures. Corners are Gumbel variables, so two sides with this gap meet with probability
# sigmoid(-2) = 12%. Smaller gaps also occur between closely related words.
MAX_GAP = 2


class BoxTable(ShapeTable):
    """An operand is a word or a box, such as an `intersect_words` result."""

    tables = ("lower", "upper")

    @property
    def lower(self) -> np.ndarray:
        """The (V, dim) lower corners, in the order of `words`."""
        return self.saved.tensors["lower"]

    @property
    def upper(self) -> np.ndarray:
        return self.saved.tensors["upper"]

    @cached_property
    def algebra(self) -> BoxAlgebra:
        info = self.saved.info
        return BoxAlgebra(info["intersection_temperature"], info["volume_sharpness"])

    @cached_property
    def hard_algebra(self) -> BoxAlgebra:
        """The algebra at temperature 0: A∩A = A, and |A∩B| <= |A| even if upper < lower."""
        return BoxAlgebra(0, self.algebra.volume_sharpness)

    @cached_property
    def log_volumes(self) -> np.ndarray:
        """The (V,) log volumes, in the order of `words`."""
        return view_read_only(map_blocks(self.algebra.log_volume, Box(self.lower, self.upper)))

    def __getitem__(self, word: Any) -> Box:
        return split_corners(super().__getitem__(word))

    def look_up(self, words: Iterable[str | Box]) -> np.ndarray:
        operands = self._list_operands(words)
        is_word = np.array([isinstance(operand, str) for operand in operands], bool)
        shapes = np.empty((len(operands), 2 * self.dim), self.lower.dtype)
        shapes[is_word] = super().look_up(word for word in operands if isinstance(word, str))
        for index in np.flatnonzero(~is_word):
            # A region is recomputed from its words, so that it is valid in each resample too.
            region_words = get_words(operands[index])
            box = self.intersect_words(region_words) if region_words else operands[index]
            shapes[index] = np.concatenate(box)
        return shapes

    def intersect_words(self, words: Iterable[str | Box]) -> Region:
        """Return the hard intersection of `words`, each a word or a box. It may be `is_empty`."""
        if not (operands := self._list_operands(words)):
            raise UserError("intersect_words needs at least one word or box.")
        shape = view_read_only(intersect_shapes(self.look_up(operands)))
        word_lists = list(map(get_words, operands))
        rows = self.vocabulary.find_rows(chain(*word_lists) if all(word_lists) else ())
        is_empty = self._is_empty(shape) and len(set(rows)) != 1  # A word always has a box.
        return Region.from_shape(shape, (self.words[row] for row in rows), is_empty)

    def log_volume(self, word: str | Box) -> float:
        """Return the natural log of the volume of `word`'s box: -inf for an empty intersection."""
        is_empty = self.intersect_words([word]).is_empty
        return -np.inf if is_empty else float(self.algebra.log_volume(self[word]))

    def _list_operands(self, words: Iterable[str | Box]) -> list[str | Box]:
        if isinstance(words, str | Box) or not isinstance(words, Iterable):
            raise UserError(f"Expected a list of words or boxes, not {words!r:.60}.")
        operands = list(words)
        to_word_list("" if isinstance(operand, Box) else operand for operand in operands)
        for box in (operand for operand in operands if isinstance(operand, Box)):
            if any(np.shape(corner) != (self.dim,) for corner in box) or not np.isfinite(box).all():
                raise UserError(f"Each corner of a box should have {self.dim} finite numbers.")
        return operands

    def _require_words(self, operands: list[Any]) -> list[str]:
        if not all(word_lists := list(map(get_words, operands))):
            raise UserError("This query needs words, or a box from intersect_words of words.")
        return list(chain(*word_lists))

    def _select_resamples(self, words: list[Any]) -> list[Self]:
        return super()._select_resamples(self._require_words(words))

    def _is_empty(self, shape: np.ndarray) -> bool:
        lower, upper = split_corners(shape)
        max_gap = MAX_GAP * self.algebra.intersection_temperature
        return bool((lower - upper > max_gap).any()) and self._has_hard_boxes

    def _reject_empty(self, operand: str | Box, location: str = "") -> None:
        if self.intersect_words([operand]).is_empty:
            raise UserError(f"The intersection {format_operand(operand)!r} is empty{location}.")

    @cached_property
    def _has_hard_boxes(self) -> bool:
        """False if most words have a side with upper < lower, as under the published recipe.

        Only soft volumes are defined for such a model, so none of its intersections is empty.
        """
        return bool((self.upper < self.lower).any(axis=1).mean() < 0.5)

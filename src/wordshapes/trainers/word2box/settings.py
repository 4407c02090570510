from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from wordshapes.training.settings import Dim, NegativeCount, WindowSettings, WindowSize

SIZE_SHARPNESS = 10  # beta of the softplus that keeps a `corner_and_size` box's size positive
NLL_EPSILON = 1e-3  # Keeps the `nll` loss finite if one negative sample has probability 1.


class Word2BoxSettings(WindowSettings):
    kind: Literal["word2box"]
    """Word2Box (Dasgupta et al., 2022)."""
    dim: Dim = 64
    """Dimensions of a box, up to 2048. Each has two parameters."""
    window: WindowSize = 10
    """Context words on each side of a word, up to 100."""
    negatives: NegativeCount = 15
    """Negative samples per positive example, up to 100."""
    noise_exponent: NonNegativeFloat = 0.4
    """A word is drawn as a negative sample in proportion to its count to this power."""
    loss: Literal["softmax", "max_margin", "nce", "nll"] = "softmax"
    """The loss that compares a positive example's log volume with those of the negative samples."""
    softmax_scale: PositiveFloat | None = None
    """The increase in log volume that makes a word e times as likely. Unused by `max_margin`. By
    default max(1, `dim` / 64)."""
    margin: NonNegativeFloat | None = None
    """The amount by which a positive example's log volume should exceed a negative sample's, under
    `max_margin`. By default 15 times the default `softmax_scale`."""
    intersection_temperature: Annotated[float, Field(ge=0, le=100)] = 2
    """Higher values make an intersection's corners softer; 0 gives a hard intersection."""
    volume_sharpness: PositiveFloat = 1.0
    """Higher values bring a side's softplus length closer to max(0, length)."""
    box: Literal["corners", "corner_and_size"] = "corners"
    """The trained parameters: both corners, or the lower corner and a size that stays positive."""
    size_rate: Annotated[float, Field(gt=0, le=1)] = 0.03
    """The learning rate of a box's overall size, relative to that of its position and shape. The
    published value is 1."""
    start: Literal["together", "scattered"] = "together"
    """The initialization. `together`: all boxes have nearly the same position, and context boxes
    are wider. `scattered`: as published, with lower corners from 0 to 0.9."""
    start_side: PositiveFloat = 8
    """The initial side length of a center box. The published value is 0.1."""
    tables: Literal["blend", "both", "centre", "normalized"] = "blend"
    """The box to save. `centre`: a word's center box. `both`: the mean of that and its context box.
    `blend`: mostly the center box, with the size differences between words amplified.
    `normalized`: boxes of equal volume, so that the volume of an intersection is a similarity."""
    class_growth: Annotated[float, Field(ge=0, le=10)] = 0.3
    """If English text uses a word as a class name n times, as in "animals such as", each side of
    its saved box grows by this × ln(1 + n) standard deviations of the corners. 0 disables it."""
    init_from: str | None = None
    """An entry of `imports` or `models` whose vectors give the boxes' initial positions."""

    @property
    def resolved_scale(self) -> float:
        """A log volume sums over dimensions. The default gives each the gradient it has at 64."""
        return self.softmax_scale or max(1.0, self.dim / 64)

    @property
    def resolved_margin(self) -> float:
        return 15 * max(1.0, self.dim / 64) if self.margin is None else self.margin

    @property
    def size_damping(self) -> float:
        """Without damping, most of each step changes size, which mainly encodes word frequency."""
        return 1 - self.size_rate

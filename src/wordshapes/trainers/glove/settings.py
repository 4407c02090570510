from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from wordshapes.training.settings import CooccurrenceSettings, GradientDescentSettings, WindowSize


class GloveSettings(CooccurrenceSettings, GradientDescentSettings):
    kind: Literal["glove"]
    """GloVe (Pennington, Socher and Manning, 2014)."""
    window: WindowSize = 15
    """Context words on each side of a word, up to 100."""
    x_max: PositiveFloat = 10
    """A cell's weight is min(1, count / x_max) to the power `alpha`."""
    alpha: NonNegativeFloat = 0.75
    """The exponent of a cell's weight."""
    learning_rate: PositiveFloat = 0.05
    """AdaGrad's initial learning rate for the vectors."""
    subtract_mean: bool = True
    """Subtract the mean vector, weighted by count to the power 0.75, from the result."""
    init_from: str | None = None
    """An entry of `imports` or `models` to start from, at any `dim`."""

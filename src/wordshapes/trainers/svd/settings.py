from typing import Literal

from pydantic import NonNegativeFloat

from wordshapes.training.settings import CooccurrenceSettings


class SvdSettings(CooccurrenceSettings):
    kind: Literal["svd"]
    """A truncated SVD of positive pointwise mutual information."""
    singular_power: NonNegativeFloat = 0.5
    """Each dimension is scaled by its singular value to this power."""

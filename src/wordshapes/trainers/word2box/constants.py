"""The settings of Word2Box as scalars that its kernel can read."""

from typing import NamedTuple

from wordshapes.trainers.word2box.settings import Word2BoxSettings

SOFTMAX, NCE, NLL, MAX_MARGIN = range(4)


class Constants(NamedTuple):
    is_cbow: bool
    temperature: float
    sharpness: float
    damping_per_corner: float
    loss: int
    negative_count: int
    margin: float
    scale: float

    @classmethod
    def from_settings(cls, settings: Word2BoxSettings) -> Constants:
        return cls(
            is_cbow=settings.mode == "cbow",
            temperature=settings.intersection_temperature,
            sharpness=settings.volume_sharpness,
            damping_per_corner=settings.size_damping / (2 * settings.dim),
            loss=("softmax", "nce", "nll", "max_margin").index(settings.loss),
            negative_count=settings.negatives,
            margin=settings.resolved_margin,
            scale=settings.resolved_scale,
        )

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wordshapes.trainers.word2vec.settings import Word2VecSettings

NgramLength = Annotated[int, Field(ge=1, le=20)]


class FastTextSettings(Word2VecSettings):
    kind: Literal["fasttext"]  # type: ignore[assignment]
    """word2vec with character n-grams (Bojanowski et al., 2017), so unseen words have vectors."""
    min_n: NgramLength | None = None
    """The minimum n-gram length in characters. By default 3, or 1 for Japanese and Chinese."""
    max_n: NgramLength | None = None
    """The maximum n-gram length, up to 20. By default 6, or 3 for Japanese and Chinese."""

    @model_validator(mode="after")
    def _check_length_range(self) -> Self:
        if self.min_n and self.max_n and self.min_n > self.max_n:
            raise ValueError("`min_n` exceeds `max_n`. For no n-grams, use `kind: word2vec`.")
        return self

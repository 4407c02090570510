from typing import Literal

from wordshapes.training.settings import NegativeCount, WindowSettings, WindowSize


class Word2VecSettings(WindowSettings):
    kind: Literal["word2vec"]
    """word2vec with negative sampling (Mikolov et al., 2013)."""
    window: WindowSize = 10
    """Context words on each side of a word, up to 100."""
    negatives: NegativeCount = 15
    """Negative samples per positive example, up to 100."""
    tables: Literal["both", "input"] = "both"
    """Save the sum of a word's input and output vectors, or only the input vector."""
    init_from: str | None = None
    """An entry of `imports` or `models` to start from, at any `dim`. It also lowers the default
    `epochs` by a third."""

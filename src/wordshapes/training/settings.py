"""Settings that several kinds of model share."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from wordshapes.core.settings import Seeds, Settings

Dim = Annotated[int, Field(ge=1, le=2048)]
WindowSize = Annotated[int, Field(ge=1, le=100)]
NegativeCount = Annotated[int, Field(ge=1, le=100)]


class ModelSettings(Settings):
    kind: str
    """The training algorithm."""
    corpus: str
    """The entry of `corpora` to train on."""
    dim: Dim = 128
    """Dimensions of a word's vector, up to 2048."""
    window: WindowSize = 5
    """Context words on each side of a word, up to 100."""
    resamples: Annotated[int, Field(ge=0, le=1000)] = 0
    """Also train on this many bootstrap samples of the documents, to measure the stability of
    each result."""
    seeds: Seeds | None = None
    """Train once with each of these seeds, instead of the study's, and track the mean and standard
    deviation. Queries use the first."""


class CooccurrenceSettings(ModelSettings):
    counting: Literal["distance", "plus_one"] = "distance"
    """`distance`: a pair adds 1 / its distance to its cell. `plus_one`: it adds 1, and each
    nonzero cell is then incremented by 1."""


class GradientDescentSettings(ModelSettings):
    epochs: PositiveInt | None = None
    """Passes over the corpus. By default, more for a small corpus and fewer for a large one."""
    snapshots: bool = False
    """Save the model after each epoch, so that its similarity is scored by epoch."""


class WindowSettings(GradientDescentSettings):
    mode: Literal["cbow", "skipgram"] = "cbow"
    """`cbow` scores a word against its whole context, `skipgram` against each context word."""
    shrink_window: bool = True
    """Sample each word's window size from 1 to `window`, which weights nearer words more."""
    close_gaps: bool = True
    """Remove the tokens that subsampling drops before forming windows."""
    negatives: NegativeCount = 5
    """Negative samples per positive example, up to 100."""
    share_negatives: Annotated[int, Field(ge=1, le=32)] = 8
    """Of every 32 consecutive words, at most this many use the same negative samples."""
    noise_exponent: NonNegativeFloat = 0.75
    """A word is drawn as a negative sample in proportion to its count to this power."""
    optimizer: Literal["adagrad", "adam"] = "adagrad"
    """`adagrad`: one accumulator per word, and a learning rate that decays to zero. `adam`: dense
    updates at a constant learning rate, which is much slower."""
    learning_rate: PositiveFloat | None = None
    """By default, computed from `kind`, `mode`, `optimizer` and `epochs`."""
    batch_size: Annotated[int, Field(ge=1, le=1 << 20)] | None = None
    """Token positions per update, rounded up to a multiple of 32. By default 4096, or fewer if the
    whole training would otherwise have under 1,000 updates."""

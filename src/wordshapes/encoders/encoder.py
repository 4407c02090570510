"""The base class of encoders, which map a sentence to one vector per word and layer."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch

from wordshapes.compute.torch_runtime import limit_torch_threads
from wordshapes.core.errors import UserError
from wordshapes.treebank.trees import Sentence


class EncoderShape(NamedTuple):
    """A model's dimensions, which each kind's `read_shape` reads without loading the weights."""

    layer_count: int  # including layer 0
    width: int


def check_layers(layers: Iterable[int], available_layers: list[int], location: str) -> None:
    """Raise a UserError that names `location` unless all of `layers` are in `available_layers`."""
    if missing_layers := set(layers) - set(available_layers):
        hint = f"Choose from {available_layers}."
        raise UserError(f"{location}: the encoder has no layer {min(missing_layers)}. {hint}")


def check_ranks(ranks: Iterable[int], width: int, location: str) -> None:
    """Raise a UserError that names `location` if any of `ranks` exceeds `width`."""
    if (max_rank := max(ranks, default=0)) > width:
        hint = f"Choose from 1 to {width}, or `full`."
        raise UserError(f"{location}: {max_rank} exceeds the encoder's width. {hint}")


class Encoder(ABC):
    layers: list[int]  # the layers that `encode` returns, in order
    width: int
    precision = torch.float32
    adds_start_token = False  # True if it prepends a token that the tokenizer does not
    factory: tuple[Any, ...]  # a function and its arguments, which rebuild this encoder

    def __reduce__(self) -> tuple[Any, ...]:
        """Serialize `factory` instead of the weights, so that cluster workers load the model."""
        return self.factory

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        """Return the vectors of `sentences` as (layers, total words, width). It is thread-safe."""

    def prepare(self, sentences: Sequence[Sentence]) -> None:  # noqa: B027
        """Validate or precompute on all of `sentences`, before the first call to `encode`."""

    def count_tokens(self, sentence: Sentence) -> int:
        """Return how much of `batch_tokens` `sentence` uses."""
        return len(sentence.words)

    def score_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        """Return the log probability of each of `sentences`, or its pseudo-log-likelihood."""
        raise UserError("scoring sentences needs `kind: transformer`, without a `control`.")

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """Return the vectors of one sentence's `words`, as float32 (layers, words, width)."""
        if isinstance(words, str) or not words:
            raise UserError('Pass a sentence as a list of words, such as ["I", "ran", "."].')
        sentence = Sentence([unicodedata.normalize("NFC", word) for word in words])
        # Quantization would amplify rounding errors that depend on the thread count.
        thread_limit = limit_torch_threads() if self.precision == torch.int8 else nullcontext()
        with torch.no_grad(), thread_limit:
            return self.encode([sentence]).float().cpu().numpy()

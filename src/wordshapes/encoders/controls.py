"""Hewitt and Manning's baselines, which add syntax-free context to another encoder's layer 0."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from wordshapes.encoders.encoder import Encoder
from wordshapes.treebank.trees import Sentence


class _ControlEncoder(Encoder):
    def __init__(self, base: Encoder) -> None:
        self._base = base
        self.layers, self.width, self.precision = [0], base.width, base.precision
        self.adds_start_token = base.adds_start_token

    def prepare(self, sentences: Sequence[Sentence]) -> None:
        self._base.prepare(sentences)

    def count_tokens(self, sentence: Sentence) -> int:
        return self._base.count_tokens(sentence)

    def encode(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        lengths = [len(sentence.words) for sentence in sentences]
        vectors = self._base.encode(sentences)[0].float().split(lengths)
        return torch.cat(self._add_context(list(vectors)))[None]

    @abstractmethod
    def _add_context(self, sentences: list[torch.Tensor]) -> list[torch.Tensor]:
        """Transform each of `sentences`, (words, width), independently of the others."""


class DecayEncoder(_ControlEncoder):
    """A weighted mean over the sentence: 2 for the word itself, and otherwise 0.5 ** distance."""

    def _add_context(self, sentences: list[torch.Tensor]) -> list[torch.Tensor]:
        positions = torch.arange(max(map(len, sentences)), device=sentences[0].device)
        weights = (0.5 ** (positions[:, None] - positions).abs()).fill_diagonal_(2)
        blocks = (weights[: len(vectors), : len(vectors)] for vectors in sentences)
        return [w @ x / w.sum(1, keepdim=True) for w, x in zip(blocks, sentences, strict=True)]


class RandomLstmEncoder(_ControlEncoder):
    """One untrained BiLSTM layer, with half the width in each direction."""

    def __init__(self, base: Encoder, device: str, seed: int) -> None:
        super().__init__(base)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self._lstm = torch.nn.LSTM(base.width, (base.width + 1) // 2, bidirectional=True)
        self._lstm.to(device).requires_grad_(False)

    def _add_context(self, sentences: list[torch.Tensor]) -> list[torch.Tensor]:
        outputs, _ = self._lstm(pack_sequence(sentences, enforce_sorted=False))
        return [output[:, : self.width] for output in unpack_sequence(outputs)]

"""A word model as an encoder: one layer, with the same vector in every context."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch

from wordshapes.embeddings.loading import load_model
from wordshapes.encoders.encoder import Encoder, EncoderShape
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.treebank.trees import Sentence


class StaticEncoder(Encoder):
    """Returns each word's row of the model's table, or zeros if it is out of vocabulary."""

    @staticmethod
    def read_shape(settings: EncoderSettings) -> EncoderShape:
        return EncoderShape(1, load_model(settings.path).shapes.shape[1])

    def __init__(self, settings: EncoderSettings, device: str) -> None:
        self._model, self._device = load_model(settings.path), device
        self.layers, self.width = settings.select_layers(1), self._model.shapes.shape[1]

    def encode(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        words = [word for sentence in sentences for word in sentence.words]
        vectors, mask = np.zeros((len(words), self.width), np.float32), self._model.knows(words)
        vectors[mask] = self._model.look_up(list(compress(words, mask)))
        return torch.from_numpy(vectors)[None].to(self._device)

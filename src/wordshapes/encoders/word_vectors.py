"""Encodes words without a sentence context, for the similarity benchmarks."""

import numpy as np
import torch

from wordshapes.encoders.extraction import encode_in_batches, prepare_encoder
from wordshapes.encoders.loading import select_encoder_device
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.treebank.trees import Sentence


def encode_isolated_words(
    settings: EncoderSettings, words: list[str]
) -> tuple[list[str], dict[int, np.ndarray]]:
    """Return those of `words` that the encoder has vectors for, and their vectors by layer."""
    if settings.kind == "hdf5" or not words:
        return [], {}
    sentences = [Sentence(word.split()) for word in words]
    encoder = prepare_encoder(settings, select_encoder_device(settings), sentences)
    vectors = torch.zeros(len(encoder.layers), len(words), encoder.width)
    for batch, encoded_batch in encode_in_batches(encoder, sentences, settings.batch_tokens):
        entries = encoded_batch.float().split([len(sentences[index].words) for index in batch], 1)
        # A multiword entry gets the mean of its words' vectors, or zeros if any of them is zero.
        vectors[:, batch] = torch.stack([x.mean(1) * x.any(2).all() for x in entries], 1)
    indices = vectors[0].any(1).nonzero().flatten().tolist()
    tables = dict(zip(encoder.layers, vectors[:, indices].numpy(), strict=True))
    return [words[index] for index in indices], tables if indices else {}

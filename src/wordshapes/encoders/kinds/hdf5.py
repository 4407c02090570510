"""Precomputed vectors, in the file layout of john-hewitt/structural-probes.

A file has one dataset per sentence, named by its zero-based index, of shape (layers, words, width).
"""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
import torch

from wordshapes.core.errors import UserError
from wordshapes.encoders.encoder import Encoder, EncoderShape
from wordshapes.encoders.hdf5_files import open_hdf5
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.treebank.splits import group_files_by_split
from wordshapes.treebank.trees import Sentence


class Hdf5Encoder(Encoder):
    @staticmethod
    def read_shape(settings: EncoderSettings) -> EncoderShape:
        with open_hdf5(next(iter(_find_files(settings.path).values()))) as file:
            if "0" not in file or file["0"].ndim not in (2, 3):
                raise UserError(
                    f"{file.filename} must have a dataset named 0, of shape (layers, words, width)."
                )
            layer_count, _, width = _get_3d_shape(file["0"])
        return EncoderShape(layer_count, width)

    def __init__(self, settings: EncoderSettings, device: str) -> None:
        self._layer_count, self.width = self.read_shape(settings)
        self.layers = settings.select_layers(self._layer_count)
        self._path, self._device = settings.path, device
        self._files = {source: open_hdf5(path) for source, path in _find_files(self._path).items()}

    def prepare(self, sentences: Sequence[Sentence]) -> None:
        """Validate the word and sentence counts, which alone link the datasets to `sentences`."""
        last_sentences = {}
        for sentence in sorted(sentences, key=lambda s: (s.source, s.number)):
            file, name = self._get_file(sentence), str(sentence.number)
            location = f"{file.filename}, dataset {name} (sentence {sentence.id})"
            if name not in file:
                raise UserError(f"{location}: it is missing. The file has too few sentences.")
            expected = (self._layer_count, len(sentence.words), self.width)
            if _get_3d_shape(file[name]) != expected:
                raise UserError(
                    f"{location}: (layers, words, width) is {file[name].shape}, not {expected}. "
                    "Write one vector per word, without special tokens, ranges or empty nodes."
                )
            last_sentences[sentence.source] = sentence
        for sentence in last_sentences.values():
            file, expected_count = self._get_file(sentence), sentence.number + 1
            if (dataset_count := sum(name.isdecimal() for name in file)) != expected_count:
                raise UserError(
                    f"{file.filename} has {dataset_count} sentences, but the treebank's file ends "
                    f"after {expected_count}, with sentence {sentence.id}."
                )

    def encode(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        datasets = [self._get_file(sentence)[str(sentence.number)] for sentence in sentences]
        arrays = [data[...].reshape(_get_3d_shape(data))[self.layers] for data in datasets]
        return torch.from_numpy(np.concatenate(arrays, 1, dtype=np.float32)).to(self._device)

    def _get_file(self, sentence: Sentence) -> h5py.File:
        if not sentence.source:
            raise UserError(f"{self._path} has precomputed vectors, and cannot encode new text.")
        if sentence.source not in self._files:
            expected = "one file" if sentence.source == "all" else f"a {sentence.source} file"
            hint = f"It must contain {expected}, as the treebank does."
            raise UserError(f"{self._path} has no vectors for sentence {sentence.id}. {hint}")
        return self._files[sentence.source]


def _find_files(path: Path) -> dict[str, Path]:
    paths_by_split = group_files_by_split(path, (".hdf5", ".h5"))
    for paths in paths_by_split.values():
        if len(paths) > 1:
            raise UserError(f"{paths[0]} and {paths[1].name} are for the same split. Remove one.")
    return {split: paths[0] for split, paths in paths_by_split.items()}


def _get_3d_shape(dataset: h5py.Dataset) -> tuple[int, ...]:
    """Treat a `dataset` of shape (words, width) as one layer."""
    return (1, *dataset.shape) if dataset.ndim == 2 else dataset.shape

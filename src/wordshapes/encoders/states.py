"""The directory data/states/<name>/: a treebank and its word vectors, with one file per split.

A file is (layers, rows, width) in bfloat16, which has float32's range, so that large activations
cannot overflow.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.encoders.encoder import check_layers
from wordshapes.storage.files import read_json, write_json
from wordshapes.treebank.splits import load_split
from wordshapes.treebank.trees import Sentence

STORAGE_DTYPE = torch.bfloat16
_INFO_FILE = "states.json"


@dataclass(frozen=True, repr=False)
class States:
    """A treebank's sentences, with one vector per word and layer."""

    directory: Path
    layers: list[int]
    width: int
    starts: dict[str, list[int]]  # by split, the row index of each sentence's first word
    encoder: dict[str, Any]  # settings, seed, start_token, hub, digest, model_layers and made_with

    @classmethod
    def open(cls, directory: Path) -> States:
        """Return the states in `directory`, or raise UserError if it contains none."""
        if not (directory / _INFO_FILE).is_file():
            hint = "Pass one such as data/states/bert, which `dvc repro extract@bert` writes."
            raise UserError(f"The directory {directory} contains no states. {hint}")
        return cls(directory, **read_json(directory / _INFO_FILE))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(starts):,} {split}" for split, starts in self.starts.items())
        return f"<States of {sizes} sentences: layers {self.layers}, width {self.width}>"

    def write_info(self) -> None:
        """Write every field except `directory` to states.json."""
        info = {key: value for key, value in vars(self).items() if key != "directory"}
        write_json(self.directory / _INFO_FILE, info, indent=None)

    def sentences(self, split: str) -> list[Sentence]:
        """Return the sentences of `split`, with their id and every CoNLL-U column."""
        if split not in self.starts:
            raise UserError(f"There is no split {split!r}. {suggest_choice(split, self.starts)}")
        return load_split(self.directory, split)

    def vectors(self, split: str, layer: int) -> np.ndarray:
        """Return `layer` as float32 (words, width), in the order of `sentences(split)`."""
        return np.concatenate(self.by_sentence(split, layer))

    def by_sentence(self, split: str, layer: int) -> list[np.ndarray]:
        """Return `layer` as one float32 (words, width) array for each of `sentences(split)`."""
        check_layers([layer], self.layers, str(self.directory))
        pairs = zip(self.sentences(split), self.starts[split], strict=True)
        rows = self.mmap_layer(split, layer).float().numpy()
        return [rows[start : start + len(sentence.words)] for sentence, start in pairs]

    def mmap_layer(self, split: str, layer: int) -> torch.Tensor:
        """Return `layer` of `split` as a memory-mapped (rows, width), which `starts` indexes."""
        bits = np.memmap(get_vectors_path(self.directory, split), np.int16, mode="c")
        layers = torch.from_numpy(bits).view(STORAGE_DTYPE).view(len(self.layers), -1, self.width)
        return layers[self.layers.index(layer)]


def get_vectors_path(directory: Path, split: str) -> Path:
    """Return the path of the vector file of `split` in `directory`."""
    return directory / f"{split}.bf16"

"""The interface that the training loop requires of each kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wordshapes.compute import resources
from wordshapes.corpus.corpus import Corpus
from wordshapes.training.settings import ModelSettings

TRIAL_STEP_COUNT = 2  # The first step captures a CUDA graph, and the second replays it.


class EpochChunk(NamedTuple):
    """The totals of part of an epoch. They may be GPU tensors, so that no step waits for a copy."""

    loss: Any
    example_count: Any
    epoch_fraction: float


class TrainerOptions(NamedTuple):
    seed: int
    device: str
    temp_directory: Path | None = None  # for large temporary files; by default the system's


class Trainer(ABC):
    """The base class of trainers. The constructor takes `(corpus, settings, options)`."""

    settings: ModelSettings
    epochs: int
    state: dict[str, np.ndarray]  # Every array that training changes. Checkpoints store these.

    @abstractmethod
    def estimate_loss(self) -> float:
        """Return the mean loss of the current weights on a fixed sample of examples."""

    @abstractmethod
    def run_epoch(self, epoch: int) -> Iterator[EpochChunk]:
        """Train one epoch. The result must depend only on `state` and the zero-based `epoch`."""

    @abstractmethod
    def export_tensors(self) -> dict[str, np.ndarray]:
        """Return the tensors to save: `vectors`, or `lower` and `upper`, each (words, dim)."""

    def start_from(self, vectors: np.ndarray) -> None:
        """Start from the pretrained (words, dim) `vectors`, if the settings have `init_from`."""
        raise NotImplementedError

    def has_diverged(self) -> bool:
        """Return whether the weights have diverged in a way that the loss may not show."""
        return False

    def get_resolved_settings(self) -> dict[str, Any]:
        """Return the values in effect for the settings whose defaults the trainer computes."""
        return {"epochs": self.epochs}

    def info(self) -> dict[str, Any]:
        """Return the metadata that is needed to interpret the saved tensors."""
        return {"shape": "vectors"}


class DeviceTrainer(Trainer):
    """A trainer that can use a GPU. Every other trainer is built with the device "cpu"."""

    @classmethod
    def get_gpu_speed(cls, settings: Any) -> float:
        """Return how many CPU cores train `settings` as fast as a GPU. See docs/speed.md."""
        return math.inf

    @abstractmethod
    def run_trial_steps(self, device: str) -> None:
        """Train `state` on TRIAL_STEP_COUNT batches, with torch on `device`.

        On the trainer's own device, this uses the same compiled step as `run_epoch`.
        """


def check_memory(corpus: Corpus, width: int, table_count: int, batch_row_count: int = 0) -> None:
    """Raise UserError if `table_count` tables (words, `width`) and one batch exceed the memory."""
    table_row_count = table_count * len(corpus.words)
    hint = "Lower `dim`, or set the corpus's `vocab.max_size`."
    if batch_row_count > table_row_count:
        hint = "Lower `batch_size`."
    resources.check_memory(4 * width * (table_row_count + batch_row_count), hint)


def compute_default_epochs(corpus: Corpus, base_epochs: int, exponent: float = 0.5) -> int:
    """Return `base_epochs` × (16M / tokens of `corpus`) ** `exponent`, with a factor of ½ to 3."""
    return round(base_epochs * np.clip((16e6 / corpus.counts.sum()) ** exponent, 0.5, 3))

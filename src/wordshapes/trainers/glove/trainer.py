from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from wordshapes.corpus.corpus import Corpus
from wordshapes.trainers.glove.blocks import assign_table_rows, build_blocks, schedule_round
from wordshapes.trainers.glove.kernel import pack_state, train_round
from wordshapes.trainers.glove.settings import GloveSettings
from wordshapes.training import simd, trainer
from wordshapes.training.cooccurrence import GROUP_COUNT
from wordshapes.training.jit import configure_threads
from wordshapes.training.trainer import TRIAL_STEP_COUNT, DeviceTrainer, EpochChunk, TrainerOptions
from wordshapes.training.warm_start import WarmStartTrainer

if TYPE_CHECKING:
    from wordshapes.trainers.glove.batches import GloveBatches


class GloveTrainer(WarmStartTrainer, DeviceTrainer):
    settings: GloveSettings

    def __init__(self, corpus: Corpus, settings: GloveSettings, options: TrainerOptions) -> None:
        self.corpus, self.settings, self.options, dim = corpus, settings, options, settings.dim
        trainer.check_memory(corpus, simd.pad_width(dim), table_count=6)
        self.epochs = settings.epochs or trainer.compute_default_epochs(corpus, base_epochs=15)
        self.blocks = build_blocks(corpus, settings, options)
        self.sample_cells = self.blocks.cells[:: 1 + len(self.blocks.cells) // 10_000]
        self.table_rows = assign_table_rows(len(corpus.words))

        row_count = 2 * (self.table_rows.max() + 1)
        weights = np.random.default_rng(options.seed).random((row_count, dim + 1), np.float32)
        weights -= 0.5
        weights /= dim
        vectors = simd.allocate_zeros(row_count, simd.pad_width(dim))
        vectors[:, :dim] = weights[:, :dim]
        # If most counts are large, as in market baskets, fast biases would fit them all and leave
        # the vectors untrained. In text, the geometric mean count is below 1.
        mean_count = np.exp(self.sample_cells["log_count"].mean())
        self.state = {
            "vectors": vectors,
            # As in Stanford's program, the step size is 1 and `learning_rate` sets the accumulator.
            "vectors_accumulator": np.full(row_count, settings.learning_rate**-2, np.float32),
            "biases": weights[:, dim:].copy(),
            "biases_accumulator": np.full(row_count, np.clip(mean_count**4, 1, 4000), np.float32),
        }

    @classmethod
    def get_gpu_speed(cls, settings: GloveSettings) -> float:
        return 4

    def start_from(self, vectors: np.ndarray) -> None:
        self.initial_vectors = vectors
        for table in np.split(self.state["vectors"], 2):
            table[self.table_rows, : self.settings.dim] += vectors

    @cached_property
    def batches(self) -> GloveBatches:
        return self._create_batches(self.options.device)

    def _create_batches(self, device: str) -> GloveBatches:
        from wordshapes.trainers.glove.batches import GloveBatches

        return GloveBatches(self.blocks.cells, self.state, self.settings.dim, self.epochs, device)

    def run_trial_steps(self, device: str) -> None:
        batches = self.batches if device == self.options.device else self._create_batches(device)
        list(batches.run_steps(range(TRIAL_STEP_COUNT)))

    def estimate_loss(self) -> float:
        cells = self.sample_cells
        rows = np.stack([cells["a"], cells["b"] + len(self.state["biases"]) // 2])
        scores = np.vecdot(*self.state["vectors"][rows]) + self.state["biases"][rows, 0].sum(0)
        errors = scores - cells["log_count"]
        # Without the floor, counts near 1 give an initial loss near 0, which any step would exceed.
        return float(np.mean(cells["weight"] * np.maximum(errors**2, 0.25)) / 2)

    def run_epoch(self, epoch: int) -> Iterator[EpochChunk]:
        rng = np.random.default_rng([self.options.seed, epoch])
        if self.options.device != "cpu":
            yield from self.batches.run_steps(rng.permutation(self.batches.batch_count).tolist())
            return
        configure_threads()
        with pack_state(self.state, self.settings.dim) as state:
            for round_index in rng.permutation(GROUP_COUNT):
                totals = train_round(schedule_round(round_index), self.blocks, state)
                loss, example_count = totals.sum(axis=0)
                yield EpochChunk(loss, example_count, 1 / GROUP_COUNT)

    def get_trained_vectors(self) -> np.ndarray:
        words, contexts = np.split(self.state["vectors"][:, : self.settings.dim], 2)
        vectors = words[self.table_rows] + contexts[self.table_rows]
        if self.settings.subtract_mean:
            weights = self.corpus.counts**0.75
            vectors -= np.einsum("w,wd->d", weights / weights.sum(), vectors)
        return vectors

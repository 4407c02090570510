"""The base trainer of word2vec and Word2Box: one algorithm, run by a Numba kernel or by torch."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wordshapes.corpus.corpus import Corpus
from wordshapes.training import simd, trainer
from wordshapes.training.adagrad import RowAdagrad
from wordshapes.training.settings import WindowSettings
from wordshapes.training.trainer import TRIAL_STEP_COUNT, DeviceTrainer, EpochChunk, TrainerOptions
from wordshapes.training.window_kernel import Kernel
from wordshapes.training.windows import EMPTY, SEGMENT_SIZE, Batch, WindowSampler

if TYPE_CHECKING:
    from wordshapes.training.window_torch import Objective, TorchWindowStep

_ADAM_LEARNING_RATE = 0.004
_SAMPLE_SEGMENT_COUNT = 128  # for `estimate_loss`
_MIN_CENTERS_TO_COMPILE = 2e8  # A GPU trains on fewer in less time than torch.compile takes.


class WindowTrainer(DeviceTrainer):
    """Trains a model that scores each word against its context window and negative samples."""

    settings: WindowSettings
    vectors_per_row: int  # each of length `dim`
    base_epochs = 10  # With `epochs_exponent`, the arguments of `compute_default_epochs`.
    epochs_exponent = 0.5
    warmup_steps = 1

    def __init__(self, corpus: Corpus, settings: WindowSettings, options: TrainerOptions) -> None:
        schedule = self.base_epochs, self.epochs_exponent
        self.default_epochs = trainer.compute_default_epochs(corpus, *schedule)
        self.epochs = settings.epochs or self.default_epochs
        self.settings = settings.model_copy(update={"epochs": self.epochs})
        self.device, self.uses_adam = options.device, settings.optimizer == "adam"
        self.sampler = WindowSampler(corpus, self.settings, options)

        word_count, padded_dim = len(corpus.words), simd.pad_width(settings.dim)
        width = self.vectors_per_row * padded_dim
        entry_count = self.sampler.segment_count * self.sampler.layout.entry_count
        trainer.check_memory(corpus, width, 12 if self.uses_adam else 4, entry_count)
        table = simd.allocate_zeros(2 * word_count + 1, width)
        # Views of `table`, each (words, vectors_per_row, dim).
        weights = table[:-1].reshape(2, word_count, -1, padded_dim)[..., : settings.dim]
        self.context_weights, self.center_weights = weights
        self.initialize_weights(np.random.default_rng(options.seed))

        self.kernel: Kernel | None = None
        if self.uses_adam:
            moments, step_count = simd.allocate_zeros(2, *table.shape), simd.allocate_zeros(1)
            self.state = {"table": table, "moments": moments, "step_count": step_count}
            return
        accumulators = simd.allocate_zeros(len(table))
        accumulators[:] = self.initial_accumulator
        self.state = {"table": table, "accumulators": accumulators}
        if options.device == "cpu":
            self.adagrad = RowAdagrad(table, accumulators, self.accumulator_divisor, entry_count)
            self.kernel = self.make_kernel()

    @property
    @abstractmethod
    def default_learning_rate(self) -> float:
        """AdaGrad's initial learning rate. It falls as `epochs` rises, to limit overfitting."""

    @property
    def accumulator_divisor(self) -> int:
        """Divides squared gradient norms. A step's norm is at most learning_rate × √divisor."""
        return self.vectors_per_row * self.settings.dim

    @property
    @abstractmethod
    def initial_accumulator(self) -> float:
        """Near zero, it would give a row's first step the maximum norm for any gradient."""

    @abstractmethod
    def initialize_weights(self, rng: np.random.Generator) -> None:
        """Fill `context_weights` and `center_weights` from `rng`."""

    @abstractmethod
    def make_kernel(self) -> Kernel | None:
        """Return the CPU kernel, or None if only the torch objective supports the settings."""

    @abstractmethod
    def make_objective(self) -> Objective:
        """Return the torch objective. Import torch here, since the kernel does not need it."""

    def get_resolved_settings(self) -> dict[str, Any]:
        return super().get_resolved_settings() | {
            "learning_rate": float(f"{self._get_learning_rate(self.settings.learning_rate):.6g}"),
            "batch_size": self.sampler.segment_count * SEGMENT_SIZE,
        }

    def estimate_loss(self) -> float:
        group, _ = next(self.sampler.iter_batch_groups(0))
        group = group.select(slice(math.ceil(_SAMPLE_SEGMENT_COUNT / self.sampler.segment_count)))
        segments, totals = Batch(*map(np.concatenate, group)), np.zeros(2)
        if self.kernel:  # A plan in which every entry is EMPTY changes no weights.
            empty_rows = np.full_like(group.rows, EMPTY)
            plan = self.adagrad.plan_updates(empty_rows, np.zeros(len(empty_rows)))
            segment_totals = np.concatenate(self.kernel(group, plan))
            needs_torch = np.isposinf(segment_totals[:, 0])
            segments, totals = segments.select(needs_torch), segment_totals[~needs_torch].sum(0)
        if len(segments.rows):
            with self.torch_step.state.synchronize():
                totals += [float(total) for total in self.torch_step.compute_loss(segments)]
        loss, example_count = totals
        return loss / example_count if example_count else math.inf

    def run_epoch(self, epoch: int) -> Iterator[EpochChunk]:
        batch_count = 0
        with nullcontext() if self.kernel else self.torch_step.state.synchronize():
            for group, fraction in self.sampler.iter_batch_groups(epoch):
                steps = epoch / fraction + batch_count + np.arange(len(group.rows))
                learning_rates = self._schedule_learning_rates(steps, fraction)
                batch_count += len(steps)
                for loss, example_count in self.train_batch_group(group, learning_rates):
                    yield EpochChunk(loss, example_count, fraction)

    def run_trial_steps(self, device: str) -> None:
        step = self.torch_step if device == self.device else self._create_torch_step(device)
        group, _ = next(self.sampler.iter_batch_groups(0))
        with step.state.synchronize():
            for batch in map(Batch, *group.select(slice(TRIAL_STEP_COUNT)), strict=True):
                # At a `learning_rate` that diverges, rounding errors would grow into a mismatch.
                step(batch, self._get_learning_rate(override=None))

    def train_batch_group(self, group: Batch, learning_rates: np.ndarray) -> Iterator[Any]:
        """Train each batch of `group` at its learning rate, and yield its (loss, example count)."""
        if not self.kernel:
            batches = map(Batch, *self.torch_step.copy_batch(group), strict=True)
            yield from map(self.torch_step, batches, learning_rates.tolist(), strict=True)
            return
        segment_totals = self.kernel(group, self.adagrad.plan_updates(group.rows, learning_rates))
        needs_torch = np.isposinf(segment_totals[..., 0])
        segment_totals[needs_torch] = 0
        totals = segment_totals.sum(axis=1)
        for i in np.flatnonzero(needs_torch.any(axis=1)):
            with self.torch_step.state.synchronize():
                torch_totals = self.torch_step(group.select((i, needs_torch[i])), learning_rates[i])
                totals[i] += [float(total) for total in torch_totals]
        yield from totals.tolist()

    def _get_learning_rate(self, override: float | None) -> float:
        return override or (_ADAM_LEARNING_RATE if self.uses_adam else self.default_learning_rate)

    def _schedule_learning_rates(self, steps: np.ndarray, epochs_per_step: float) -> np.ndarray:
        """Return a constant for Adam. For AdaGrad, warm up and then decay linearly to zero."""
        learning_rate = self._get_learning_rate(self.settings.learning_rate)
        if self.uses_adam:
            return np.full_like(steps, learning_rate)
        warmup = np.minimum((steps + 1) / self.warmup_steps, 1)
        return learning_rate * (warmup * (1 - steps * epochs_per_step / self.epochs))

    @cached_property
    def torch_step(self) -> TorchWindowStep:
        return self._create_torch_step(self.device)

    def _create_torch_step(self, device: str) -> TorchWindowStep:
        from wordshapes.training.torch_steps import DeviceState
        from wordshapes.training.window_torch import TorchWindowStep

        state, layout = DeviceState(self.state, device), self.sampler.layout
        is_long = self.sampler.center_count > _MIN_CENTERS_TO_COMPILE
        # torch cannot compile its fused Adam.
        should_compile = device.startswith("cuda") and is_long and not self.uses_adam
        objective, divisor = self.make_objective(), self.accumulator_divisor
        return TorchWindowStep(state, layout, objective, divisor, should_compile)

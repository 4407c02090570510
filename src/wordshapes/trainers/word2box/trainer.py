import math
from typing import TYPE_CHECKING, Any

import numpy as np

from wordshapes.corpus.corpus import Corpus
from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra
from wordshapes.trainers.word2box.hearst_patterns import count_class_mentions
from wordshapes.trainers.word2box.kernel import has_cpu_kernel, make_word2box_kernel
from wordshapes.trainers.word2box.normalization import normalize_boxes
from wordshapes.trainers.word2box.settings import SIZE_SHARPNESS, Word2BoxSettings
from wordshapes.training.trainer import TrainerOptions
from wordshapes.training.window_kernel import Kernel
from wordshapes.training.window_trainer import WindowTrainer

if TYPE_CHECKING:
    from wordshapes.training.window_torch import Objective

_CONTEXT_FRACTIONS = {"centre": 0, "blend": 0.15, "both": 0.5, "normalized": 0.5}  # by `tables`
_SIZE_AMPLIFICATION = 2.5
_PRETRAINED_SPREAD = 0.7  # the standard deviation of a coordinate, with `init_from`
_MAX_LEARNING_RATE = 5.0
_MIN_TOKENS_FOR_BASE_RATE = 12e6  # over all epochs


class Word2BoxTrainer(WindowTrainer):
    settings: Word2BoxSettings
    vectors_per_row = 2
    epochs_exponent = 0.25  # Boxes overfit a small corpus sooner than vectors do.

    def __init__(self, corpus: Corpus, settings: Word2BoxSettings, options: TrainerOptions) -> None:
        super().__init__(corpus, settings, options)
        self.mention_counts = count_class_mentions(corpus)

    @classmethod
    def get_gpu_speed(cls, settings: Word2BoxSettings) -> float:
        return 9 if has_cpu_kernel(settings) else math.inf

    @property
    def default_learning_rate(self) -> float:
        """Lower for a small corpus, and when `epochs` exceeds its default."""
        reference_epochs = max(self.default_epochs, self.base_epochs)
        epoch_ratio = max(1, self.epochs / reference_epochs)
        base_rate = 2.3 * (self.base_epochs / reference_epochs) ** 0.75 / math.sqrt(epoch_ratio)
        if self.settings.loss == "max_margin":  # This loss separates the boxes in the first steps.
            return base_rate
        # A short training needs a higher rate to separate the boxes. A very short one needs a lower
        # cap, since it has too few steps to converge after large updates.
        token_count = self.epochs * int(self.sampler.corpus.counts.sum())
        undertraining_ratio = min(
            self.default_epochs / self.epochs, _MIN_TOKENS_FOR_BASE_RATE / token_count
        )
        max_rate = _MAX_LEARNING_RATE * math.sqrt(min(1, token_count / 1e6))
        return max(base_rate, min(base_rate * undertraining_ratio**0.75, max_rate))

    @property
    def initial_accumulator(self) -> float:
        """Larger for skip-gram, whose gradients are sums over a window."""
        return 0.2 if self.settings.mode == "cbow" else self.settings.window**2 / 20

    def initialize_weights(self, rng: np.random.Generator) -> None:
        settings, side = self.settings, self.settings.start_side
        # Intersecting k boxes shortens a side by 2 t ln(k). Padding context boxes by that amount
        # makes their intersection about as large as a center box, so neither contains the other.
        query_count = 1 + settings.window // 2 if settings.mode == "cbow" else 1
        context_padding = 2 * settings.intersection_temperature * math.log(query_count)
        for weights, padding in (self.context_weights, context_padding), (self.center_weights, 0):
            lower, upper = weights.swapaxes(0, 1)
            if settings.start == "scattered":
                lower[:] = 0.9 * rng.random(lower.shape, np.float32)
                upper[:] = lower + side
            else:
                weights[:] = side / 80 * (rng.random(weights.shape, np.float32) - 0.5)
                lower -= (side + padding) / 2
                upper += (side + padding) / 2
            if settings.box == "corner_and_size":  # Apply the inverse of softplus.
                upper -= lower
                upper += np.log(-np.expm1(-SIZE_SHARPNESS * upper)) / SIZE_SHARPNESS

    def start_from(self, vectors: np.ndarray) -> None:
        """Move each box by its word's vector, scaled to about the spread of trained boxes."""
        offsets = _PRETRAINED_SPREAD * math.sqrt(self.settings.dim) * vectors[:, None]
        corner_count = 1 if self.settings.box == "corner_and_size" else 2
        for weights in self.context_weights, self.center_weights:
            weights[:, :corner_count] += offsets

    def make_kernel(self) -> Kernel | None:
        table, layout = self.state["table"], self.sampler.layout
        return make_word2box_kernel(table, layout, self.settings, self.adagrad.shard_count)

    def make_objective(self) -> Objective:
        from wordshapes.trainers.word2box.objective import Word2BoxObjective

        return Word2BoxObjective(self.settings)

    def has_diverged(self) -> bool:
        """Check the corners: very distant boxes all get equal scores, and so a moderate loss."""
        scale = max(1, self.settings.intersection_temperature, self.settings.start_side)
        return bool(np.abs(self.center_weights[:64]).mean() > 50 * scale)

    def export_tensors(self) -> dict[str, np.ndarray]:
        fraction = _CONTEXT_FRACTIONS[self.settings.tables]
        boxes = (1 - fraction) * self.center_weights + fraction * self.context_weights
        lower, upper = boxes.swapaxes(0, 1)
        if self.settings.box == "corner_and_size":
            upper = lower + np.logaddexp(0, SIZE_SHARPNESS * upper) / SIZE_SHARPNESS
        if self.settings.tables == "blend":
            # Relative to shape differences, size differences are too small to affect containment.
            radii = (upper - lower).mean(axis=1, keepdims=True) / 2
            growth = (_SIZE_AMPLIFICATION - 1) * (radii - radii.mean())
            lower, upper = lower - growth, upper + growth
        if self.settings.tables == "normalized":  # `class_growth` would make the volumes unequal.
            algebra = BoxAlgebra(
                self.settings.intersection_temperature, self.settings.volume_sharpness
            )
            return normalize_boxes(Box(lower, upper), self.sampler.corpus.counts, algebra)._asdict()
        log_mentions = np.log1p(self.mention_counts, dtype=np.float32)[:, None]
        # Scaled by the corners' standard deviation, or it would dominate after a short training.
        growth = self.settings.class_growth / 2 * lower.std(axis=0).mean() * log_mentions
        return {"lower": lower - growth, "upper": upper + growth}

    def get_resolved_settings(self) -> dict[str, Any]:
        scale, margin = self.settings.resolved_scale, self.settings.resolved_margin
        return super().get_resolved_settings() | {"softmax_scale": scale, "margin": margin}

    def info(self) -> dict[str, Any]:
        mentions = zip(self.sampler.corpus.words, self.mention_counts.tolist(), strict=True)
        return {
            "shape": "boxes",
            "class_mentions": {word: int(count) for word, count in mentions if count},
            "intersection_temperature": self.settings.intersection_temperature,
            "volume_sharpness": self.settings.volume_sharpness,
        }

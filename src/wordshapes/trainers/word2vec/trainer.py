import math
from typing import TYPE_CHECKING

import numpy as np

from wordshapes.corpus.corpus import Corpus
from wordshapes.trainers.word2vec.kernel import make_word2vec_kernel
from wordshapes.trainers.word2vec.settings import Word2VecSettings
from wordshapes.training.trainer import TrainerOptions, compute_default_epochs
from wordshapes.training.warm_start import WarmStartTrainer
from wordshapes.training.window_kernel import Kernel
from wordshapes.training.window_trainer import WindowTrainer

if TYPE_CHECKING:
    from wordshapes.training.window_torch import Objective


class Word2VecTrainer(WarmStartTrainer, WindowTrainer):
    settings: Word2VecSettings
    vectors_per_row = 1
    accumulator_divisor = 128  # Constant, since a logit's change depends on a step's norm only.
    # Early on, a frequent word's gradient grows so fast that AdaGrad takes its maximum step and
    # overshoots. Warmup lets the accumulators grow first.
    warmup_steps = 30

    def __init__(self, corpus: Corpus, settings: Word2VecSettings, options: TrainerOptions) -> None:
        if settings.init_from and not settings.epochs:
            epochs = round(compute_default_epochs(corpus, self.base_epochs) * 2 / 3)
            settings = settings.model_copy(update={"epochs": epochs})
        super().__init__(corpus, settings, options)
        self.corpus = corpus

    @classmethod
    def get_gpu_speed(cls, settings: Word2VecSettings) -> float:
        return 12 if settings.optimizer == "adagrad" else math.inf

    @property
    def default_learning_rate(self) -> float:
        base_rate = 0.35 if self.settings.mode == "cbow" else 0.6
        return base_rate * math.sqrt(min(self.base_epochs / self.epochs, 2))

    @property
    def initial_accumulator(self) -> float:
        """In skip-gram, a new word's gradient sums many logits whose errors have the same sign.

        Its first step must shrink with their count, or it overshoots. A shared negative sample has
        many logits even if `negatives` is small.
        """
        if self.settings.mode == "cbow":
            return 1
        logit_count = (self.settings.window + 1) * (max(self.settings.negatives, 15) + 1)
        return max(300, (self.default_learning_rate * logit_count / 5) ** 2)

    @property
    def input_weights(self) -> np.ndarray:
        return self.context_weights if self.settings.mode == "cbow" else self.center_weights

    def initialize_weights(self, rng: np.random.Generator) -> None:
        weights = self.input_weights
        weights[:] = (2 * rng.random(weights.shape, np.float32) - 1) / self.settings.dim

    def start_from(self, vectors: np.ndarray) -> None:
        self.initial_vectors = vectors
        self.context_weights[:, 0] += vectors
        self.center_weights[:, 0] += vectors

    def make_kernel(self) -> Kernel:
        width, is_cbow = self.state["table"].shape[1], self.settings.mode == "cbow"
        return make_word2vec_kernel(width, self.sampler.layout, is_cbow, self.adagrad.shard_count)

    def make_objective(self) -> Objective:
        from wordshapes.trainers.word2vec.objective import compute_cbow_loss, compute_skipgram_loss

        return compute_cbow_loss if self.settings.mode == "cbow" else compute_skipgram_loss

    def get_trained_vectors(self) -> np.ndarray:
        is_sum = self.settings.tables == "both"
        vectors = self.context_weights + self.center_weights if is_sum else self.input_weights
        return np.ascontiguousarray(vectors[:, 0])

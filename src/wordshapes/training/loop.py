"""The training loop: progress, the loss curve, divergence checks, snapshots and checkpoints."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wordshapes.compute import resources
from wordshapes.compute.device_check import select_verified_device
from wordshapes.core.errors import UserError, log_message
from wordshapes.core.progress import show_progress
from wordshapes.corpus.corpus import Corpus
from wordshapes.storage.files import write_file_atomically
from wordshapes.storage.serialization import SavedModel, get_provenance, read_tensors, write_tensors
from wordshapes.training.registry import TRAINERS
from wordshapes.training.settings import ModelSettings, WindowSettings
from wordshapes.training.trainer import DeviceTrainer, Trainer, TrainerOptions
from wordshapes.training.warm_start import build_initial_vectors

if TYPE_CHECKING:
    from wordshapes.embeddings.model import Model

CHECKPOINT_SECONDS = 20
LIBRARIES = ("numba", "scipy", "torch")  # A model's bytes may depend on their versions.
_MAX_LOSS_RATIO = 3  # to the initial loss. Above it, training has diverged.
_CHECKS_PER_EPOCH = 20


def train(
    corpus: Corpus,
    settings: ModelSettings,
    seed: int,
    checkpoint_directory: Path | None = None,
    source: Model | None = None,
) -> SavedModel:
    """Train a model on `corpus`, saving to and resuming from `checkpoint_directory` if given.

    With `settings.snapshots`, also write each epoch's tensors to its subdirectory `epochs`.
    `source` is the model that `settings.init_from` names.
    """
    trainer, device = create_trainer(corpus, settings, seed, checkpoint_directory)
    if source is None:
        _warn_if_corpus_too_small(corpus, settings)
    else:
        trainer.start_from(build_initial_vectors(source, corpus, settings.dim))
    initial_loss = trainer.estimate_loss()
    checkpoint = checkpoint_directory and checkpoint_directory / f"{device}.safetensors"
    losses = _load_checkpoint(trainer, checkpoint) if checkpoint and checkpoint.exists() else []

    last_save_time = time.monotonic()
    with show_progress(settings.kind, trainer.epochs) as advance:
        advance(len(losses))
        for epoch in range(len(losses), trainer.epochs):
            losses.append(_run_epoch(trainer, epoch, initial_loss, advance))
            if checkpoint_directory and getattr(settings, "snapshots", False):
                snapshot = checkpoint_directory / "epochs" / f"{epoch + 1}.safetensors"
                _save_tensors(snapshot, trainer.export_tensors())
            if checkpoint and time.monotonic() - last_save_time >= CHECKPOINT_SECONDS:
                _save_tensors(checkpoint, {**trainer.state, "losses": np.array(losses)})
                last_save_time = time.monotonic()
    if not (final_loss := trainer.estimate_loss()) <= initial_loss:
        raise _make_divergence_error(trainer, trainer.epochs, initial_loss, final_loss)

    resolved_settings = settings.model_dump(mode="json") | trainer.get_resolved_settings()
    info = {
        **trainer.info(),
        "kind": settings.kind,
        "settings": resolved_settings | {"seed": seed},
        "tokenize": corpus.tokenize,
        "phrases": corpus.phrases,
        "made_with": get_provenance(device, "float32", *LIBRARIES),
        "untrained_loss": float(f"{initial_loss:.6g}"),
        "trained_loss": float(f"{final_loss:.6g}"),
        "loss": [float(f"{loss:.6g}") for loss in losses],
        "words": corpus.words,
    }
    return SavedModel(info, {**trainer.export_tensors(), "counts": corpus.counts})


def create_trainer(
    corpus: Corpus, settings: ModelSettings, seed: int, temp_directory: Path | None
) -> tuple[Trainer, str]:
    """Return the trainer for `settings` and its device: a faster GPU, if its trial passes."""
    trainer_class = TRAINERS.load_class(settings.kind)
    device = "cpu"
    if issubclass(trainer_class, DeviceTrainer):
        device = resources.select_device(trainer_class.get_gpu_speed(settings))
    trainer = trainer_class(corpus, settings, TrainerOptions(seed, device, temp_directory))
    if device != "cpu" and select_verified_device(partial(_run_trial, trainer)) == "cpu":
        del trainer  # Frees its arrays before the next trainer allocates its own.
        return create_trainer(corpus, settings, seed, temp_directory)
    return trainer, device


def _run_trial(trainer: DeviceTrainer, device: str) -> dict[str, np.ndarray]:
    """Return the change that the trial steps make to each array of `trainer.state`, and undo it."""
    initial_state = {name: array.copy() for name, array in trainer.state.items()}
    trainer.run_trial_steps(device)
    update = {}
    for name, array in trainer.state.items():
        update[name] = array - initial_state[name]
        array[:] = initial_state.pop(name)
    return update


def _warn_if_corpus_too_small(corpus: Corpus, settings: ModelSettings) -> None:
    min_tokens = min(100_000, 50 * len(corpus.words))
    if (token_count := corpus.counts.sum()) < min_tokens:
        log_message(
            f"The corpus is too small to learn from: {token_count:,} tokens for "
            f"{len(corpus.words):,} words. Most nearest neighbors will be random. Use more text."
        )
    elif (
        isinstance(settings, WindowSettings)
        and corpus.counts @ corpus.keep_probabilities < min_tokens / 5
    ):
        log_message("Subsampling keeps too few tokens to learn from. Remove `subsample.threshold`.")


def _run_epoch(
    trainer: Trainer, epoch: int, initial_loss: float, advance: Callable[..., None]
) -> float:
    """Train `epoch`, report its progress to `advance`, and return its mean loss per example."""
    total_loss = example_count = unreported_fraction = 0.0

    def check_loss() -> float:
        loss = float(total_loss) / max(float(example_count), 1)
        is_in_range = math.isfinite(loss) and loss <= _MAX_LOSS_RATIO * initial_loss
        if not is_in_range or trainer.has_diverged():
            raise _make_divergence_error(trainer, epoch + 1, initial_loss, loss)
        advance(unreported_fraction, f"epoch {epoch + 1}/{trainer.epochs}, loss {loss:.4f}")
        return loss

    for chunk in trainer.run_epoch(epoch):
        total_loss, example_count = total_loss + chunk.loss, example_count + chunk.example_count
        unreported_fraction += chunk.epoch_fraction
        # The mean of fewer examples has too much sampling error to test for divergence.
        if unreported_fraction >= 1 / _CHECKS_PER_EPOCH and example_count >= 10_000:
            check_loss()
            unreported_fraction = 0
    if not example_count:
        raise UserError(
            f"epoch {epoch + 1} had nothing to train on: no line has two words after subsampling. "
            "Use more text, or set the corpus's `subsample.threshold` to 0."
        )
    return check_loss()


def _make_divergence_error(
    trainer: Trainer, epoch: int, initial_loss: float, final_loss: float
) -> UserError:
    hint = "The default learning rate fails on this corpus with these settings. Try the defaults."
    if "learning_rate" in trainer.settings.model_dump(exclude_defaults=True):
        hint = "Lower `learning_rate`, or remove it."
    return UserError(
        f"training diverged in epoch {epoch}: the loss went from {initial_loss:.3g} to "
        f"{final_loss:.3g}. " + hint
    )


def _save_tensors(path: Path, tensors: dict[str, np.ndarray]) -> None:
    with write_file_atomically(path) as temp_path:
        write_tensors(temp_path, tensors)


def _load_checkpoint(trainer: Trainer, path: Path) -> list[float]:
    """Read the checkpoint at `path` into `trainer.state`, and return its loss per epoch."""
    tensors = read_tensors(path)
    for name, array in trainer.state.items():
        array[:] = tensors[name]
    return tensors["losses"].tolist()

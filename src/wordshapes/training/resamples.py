"""Retrains a model on bootstrap samples of its documents, to measure its stability.

The method is that of Antoniak and Mimno (2018). The resamples are saved inside the model.
"""

import threading
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from wordshapes.compute.parallel import map_workers
from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.bootstrap import draw_bootstrap_sample
from wordshapes.corpus.corpus import Corpus
from wordshapes.corpus.id_stream import read_document_starts
from wordshapes.storage.seed_runs import merge_seed_runs
from wordshapes.storage.serialization import INFO_FILE, SavedModel
from wordshapes.training.loop import train
from wordshapes.training.settings import ModelSettings

if TYPE_CHECKING:
    from wordshapes.embeddings.model import Model

_MIN_DOCUMENT_COUNT = 10
_training_lock = threading.Lock()  # One training uses all of a worker's threads.


def train_with_resamples(
    corpus_path: Path,
    settings: ModelSettings,
    seed: int,
    checkpoint_directory: Path | None = None,
    source: Model | None = None,
) -> SavedModel:
    """Call `train` on the corpus at `corpus_path`, and on `settings.resamples` samples of it."""
    document_count = np.count_nonzero(np.diff(read_document_starts(corpus_path / "vocab")))
    if settings.resamples and document_count < _MIN_DOCUMENT_COUNT:
        raise UserError(
            f"`resamples` needs at least {_MIN_DOCUMENT_COUNT} documents, and the corpus has "
            f"{document_count}. A document is a line of a text file, a file in a directory, or a "
            "table row."
        )
    seed, *other_seeds = settings.seeds or [seed]
    model = train(Corpus.open(corpus_path), settings, seed, checkpoint_directory, source)
    task = partial(_train_resample, corpus_path, settings, seed, checkpoint_directory, source)
    indices = range(settings.resamples)
    for i, resample in enumerate(map_workers(task, indices, map_locally=map) if indices else ()):
        overrides = {k: v for k, v in resample.info.items() if v != model.info.get(k)}
        model.info.setdefault("resamples", []).append(overrides)
        model.tensors.update({f"resample{i}.{k}": v for k, v in resample.tensors.items()})
        log_message(f"Trained resample {i + 1} of {len(indices)}.")
    runs, settings = [model], settings.model_copy(update={"snapshots": False})
    for other_seed in other_seeds:
        if directory := checkpoint_directory and checkpoint_directory / f"seed{other_seed}":
            directory.mkdir(exist_ok=True)
        runs.append(train(Corpus.open(corpus_path), settings, other_seed, directory, source))
    return merge_seed_runs(*runs)


def _train_resample(
    corpus_path: Path,
    settings: ModelSettings,
    seed: int,
    checkpoint_root: Path | None,
    source: Model | None,
    index: int,
) -> SavedModel:
    directory = checkpoint_root and checkpoint_root / f"resample{index}"
    if directory:
        if (directory / INFO_FILE).exists():  # An interrupted run completed this resample.
            return SavedModel.read(directory)
        directory.mkdir(exist_ok=True)
    rng = np.random.default_rng([seed, index])
    settings = settings.model_copy(update={"snapshots": False})
    with _training_lock, TemporaryDirectory(dir=directory, ignore_cleanup_errors=True) as temp_path:
        corpus = draw_bootstrap_sample(corpus_path, rng, Path(temp_path))
        resample = train(corpus, settings, int(rng.integers(2**31)), directory, source)
        del corpus  # Windows cannot delete a file that is still mapped.
    if directory:
        resample.write(directory)
    return resample

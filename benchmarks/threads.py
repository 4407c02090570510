"""Times one epoch of each trainer, at its default settings, by thread count."""

import os
from collections import deque
from unittest.mock import patch

import numba

from benchmarks.study import Study
from benchmarks.timing import print_heading, print_row, time_call
from benchmarks.training import compile_kernels
from wordshapes.compute import resources
from wordshapes.training.registry import TRAINERS, parse_model_settings
from wordshapes.training.trainer import TrainerOptions

SHARD_COUNTS = (16, 64)  # Their work is relative to that of two shards.


def benchmark_threads(study: Study) -> None:
    """Print epoch times on `study`. One core runs SHARD_COUNTS shards, to measure the overhead."""
    thread_count = resources.get_thread_count()
    shard_columns = [f"Work in {count} shards" for count in SHARD_COUNTS]
    print_heading(
        "An epoch", "Model", "One thread", f"{thread_count} threads", "Ratio", *shard_columns
    )
    for name in "cbow", "skipgram", "fasttext", "word2box", "glove":
        values = study.params["models"][name]
        compile_kernels(values)
        shard_counts = 1, 2, *SHARD_COUNTS
        serial_time, base_time, *sharded_times = (
            _time_epoch(study, values, count, 1) for count in shard_counts
        )
        parallel_time = _time_epoch(study, values, thread_count, thread_count)
        ratios = [serial_time / parallel_time, *(time / base_time for time in sharded_times)]
        print_row(
            name, f"{serial_time:.2f} s", f"{parallel_time:.2f} s", *(f"{r:.2f}×" for r in ratios)
        )


def _time_epoch(study: Study, values: dict, shard_count: int, core_count: int) -> float:
    """Time the second epoch, since fastText does not fit its n-grams before the first."""
    settings = parse_model_settings(values)
    trainer_class = TRAINERS.load_class(settings.kind)
    with patch.dict(os.environ, WORDSHAPES_THREADS=str(shard_count)):
        numba.set_num_threads(core_count)
        with patch("numba.set_num_threads"):
            trainer = trainer_class(study.corpus, settings, TrainerOptions(0, "cpu"))
            return time_call(lambda: deque(trainer.run_epoch(1), maxlen=0))[0]

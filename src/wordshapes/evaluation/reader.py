"""Reads a benchmark file with the layout of its `kind`."""

from dataclasses import replace

from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.file_layouts.analogies import read_analogies
from wordshapes.evaluation.file_layouts.set_queries import read_set_queries
from wordshapes.evaluation.file_layouts.weat_lists import read_weat_lists
from wordshapes.evaluation.file_layouts.word_pairs import read_word_pairs
from wordshapes.evaluation.settings import BenchmarkSettings

# Every other kind has word pairs.
_READERS = {"analogy": read_analogies, "sets": read_set_queries, "weat": read_weat_lists}


def read_benchmark(settings: BenchmarkSettings) -> Benchmark:
    """Return the benchmark in the file `settings.path`."""
    benchmark = _READERS.get(settings.kind, read_word_pairs)(settings)
    in_mean = settings.in_mean and settings.kind == "similarity"
    return replace(benchmark, in_mean=in_mean, tuned_on=settings.tuned_on, note=settings.note)

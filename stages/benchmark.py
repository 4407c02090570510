"""A benchmark file -> data/benchmarks/<name>.json"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.evaluation.reader import read_benchmark
from wordshapes.evaluation.settings import BenchmarkSettings


def main(params: Params, name: str) -> None:
    settings = parse_settings(BenchmarkSettings, params["benchmarks"][name], f"benchmarks.{name}")
    read_benchmark(settings).write(Path("data/benchmarks", f"{name}.json"))

"""Times every feature as users call it: each stage of `dvc repro`, each command, and Python."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from huggingface_hub.constants import HF_HOME

from benchmarks.timing import Usage, print_heading, print_row, run_process
from wordshapes.core.settings import parse_settings, read_params
from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.corpus.settings import CorpusSettings
from wordshapes.downloads.web import get_cache_directory
from wordshapes.evaluation.benchmark import Benchmark, load_benchmarks
from wordshapes.storage.files import remove_path
from wordshapes.study.creation import create_study

SENTENCE = "The chef who ran to the store was out of food."


@dataclass
class Study:
    """A study from a preset. Both presets name their corpus `wiki`, and their encoder `bert`."""

    directory: Path

    def create(self, preset: str, corpus: dict[str, Any], treebank: dict[str, Any]) -> None:
        remove_path(self.directory)
        create_separate_study(self.directory, preset)
        path = self.directory / "params.yaml"
        params = yaml.safe_load(path.read_bytes())
        params["corpora"]["wiki"] |= corpus
        params["models"].setdefault("fasttext", {"kind": "fasttext", "corpus": "wiki"})
        params["treebanks"][params["encoders"]["bert"]["treebank"]] |= treebank
        for name, overrides in ("wiki", corpus), ("ewt", treebank):
            if overrides:
                del params["downloads"][name]
        path.write_text(yaml.safe_dump(params, sort_keys=False), encoding="utf-8")

    @cached_property
    def params(self) -> dict[str, Any]:
        return read_params(self.directory / "params.yaml")

    @cached_property
    def text(self) -> CorpusSettings:
        settings = parse_settings(CorpusSettings, self.params["corpora"]["wiki"])
        return settings.model_copy(update={"path": self.directory / settings.path})

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.open(self.directory / "data/corpora/wiki")

    @cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        return load_benchmarks(self.params["benchmarks"], self.directory / "data/benchmarks")

    @property
    def treebank(self) -> Path:
        return self.directory / "data/treebanks" / self.params["encoders"]["bert"]["treebank"]


def create_separate_study(directory: Path, preset: str = "starter") -> None:
    """Create a study that is not part of any repository around `directory`."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", directory], check=True)
    create_study(directory, preset)


def iterate_lines(corpus: Corpus) -> Iterator[str]:
    words, ids = np.array(corpus.words, dtype=object), np.array(corpus.ids)
    for line in np.split(ids, np.flatnonzero(ids == LINE_END)[:-1] + 1):
        yield " ".join(words[line[:-1]]) + "\n"


def time_features(study: Study) -> None:
    """Print the cold and warm times of `study`. A cold run starts with no compiled kernels."""
    print_heading(
        f"The {study.directory.name} study", "Job", "Cold", "Peak memory", "Warm", "Peak memory"
    )
    with TemporaryDirectory() as cache:
        cache_variables = {"HF_HOME": HF_HOME, "WORDSHAPES_DOWNLOADS": str(get_cache_directory())}
        env = {**os.environ, **cache_variables, "XDG_CACHE_HOME": cache}
        _time_stages(study, env)
        for job, command in _build_commands(study).items():
            remove_path(Path(cache, "wordshapes"))
            cold_usage, warm_usage = (
                run_process(command, study.directory, env)[""] for _ in range(2)
            )
            print_row(job, *cold_usage.format_cells(), *warm_usage.format_cells())


def _time_stages(study: Study, env: dict[str, str]) -> None:
    def run_command(*command: str) -> dict[str, Usage]:
        return run_process(command, study.directory, env)

    cold_usage = run_command("dvc", "repro")
    run_command("git", "add", ".")
    run_command(
        "git", "-c", "user.name=bench", "-c", "user.email=", "commit", "--message", "First run"
    )
    # Only training compiles anything, so no other stage has a warm time of its own.
    warm_usage = run_command("dvc", "repro", "--force", "--single-item", "train")
    warm_usage[""] = run_command("dvc", "repro")[""]
    for stage in [*list(cold_usage)[1:], ""]:
        warm_cells = warm_usage[stage].format_cells() if stage in warm_usage else ("", "")
        print_row(f"`{stage or 'dvc repro'}`", *cold_usage[stage].format_cells(), *warm_cells)


def _build_commands(study: Study) -> dict[str, list[str]]:
    a, b = study.corpus.words[100:102]
    tokenize = study.text.tokenize.model_dump(exclude_defaults=True)
    source = f"{str(study.text.path)!r}, 'word2vec', tokenize={tokenize!r}"
    with (study.directory / "lines.txt").open("w", encoding="utf-8") as file:
        file.writelines(islice(iterate_lines(study.corpus), 20_000))
    lines, halves = "list(open('lines.txt'))", "[n < len(lines) / 2 for n in range(len(lines))]"
    commands = {
        "--help": [],
        "similar, vectors": ["data/models/cbow", a],
        "similar, boxes": ["data/models/word2box", f"{a} & {b}"],
        "similar, an unseen word": ["data/models/fasttext", f"{a}ish"],
        "volume": ["data/models/word2box", a, b],
        "plot": ["data/models/word2box", a, b, "--neighbours", "5"],
        "similarity": ["data/models/word2box", a, b],
        "export": ["data/models/cbow", "vectors.txt"],
        "parse": ["data/probes/bert", SENTENCE],
        "compare": ["cbow", "word2box"],
        "check": [],
    }
    calls = {
        "train": f"train({source})",
        "most_similar": f"load('data/models/word2box').most_similar({a!r})",
        "embed": f"load('data/models/cbow').embed({lines})",
        "contrast": f"contrast(wordshapes.load('data/models/cbow'), lines := {lines}, {halves})",
        "parse": f"load('data/probes/bert').parse({SENTENCE!r})",
        "encoder": f"encoder('data/raw/bert')({SENTENCE.split()!r})",
    }
    return {
        f"wordshapes {job}": ["wordshapes", job.partition(",")[0], *arguments]
        for job, arguments in commands.items()
    } | {
        f"Python: {job}": [sys.executable, "-c", f"import wordshapes; wordshapes.{call}"]
        for job, call in calls.items()
    }

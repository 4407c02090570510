"""Times the corpus stages and one epoch of each model, on one file and on ten times the text.

    python -m benchmarks.scale FIRST [MORE ...] --format wikiextractor

The large corpus cycles through the files. Each cycle appends a suffix to all but the 20,000 most
frequent words, so that the vocabulary keeps growing.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
import yaml

from benchmarks.study import create_separate_study, iterate_lines
from benchmarks.timing import Usage, print_heading, print_row, run_process
from wordshapes.core.settings import parse_settings
from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.corpus import Corpus
from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings

SCALE_FACTOR, FREQUENT_WORD_COUNT = 10, 20_000
MODELS = {
    "glove": {"kind": "glove"},
    "cbow": {"kind": "word2vec"},
    "skipgram": {"kind": "word2vec", "mode": "skipgram"},
    "word2box": {"kind": "word2box"},
}


def main(files: list[Path], format: str = "text") -> None:
    """Print each stage's time and memory on `files`, whose `tokenize.format` is `format`."""
    settings = parse_settings(TokenizeSettings, {"format": format}), VocabSettings(min_count=1)
    with TemporaryDirectory(dir=".") as name:
        directory = Path(name).absolute()
        corpora = [
            build_corpus(file, directory / str(i), *settings, SubsampleSettings())
            for i, file in enumerate(files)
        ]
        _measure_stages(directory / "compiling", corpora, 1)
        small_usage = _measure_stages(directory / "small", corpora, 1)
        large_usage = _measure_stages(directory / "large", corpora, SCALE_FACTOR)
    print_heading("Stages", "Stage", "Small", "Peak memory", "Large", "Peak memory", "Ratio")
    for stage in [*list(small_usage)[2:], ""]:
        ratio = f"{large_usage[stage].seconds / small_usage[stage].seconds:.1f}×"
        print_row(
            f"`{stage or 'dvc repro'}`",
            *small_usage[stage].format_cells(),
            *large_usage[stage].format_cells(),
            ratio,
        )


def _measure_stages(study: Path, corpora: list[Corpus], copy_count: int) -> dict[str, Usage]:
    create_separate_study(study)
    frequent_words = set(corpora[0].words[:FREQUENT_WORD_COUNT])
    with (study / "text.txt").open("w", encoding="utf-8") as file:
        for i in range(copy_count):
            source, suffix = corpora[i % len(corpora)], "q" * (i // len(corpora))
            words = [word if word in frequent_words else word + suffix for word in source.words]
            file.writelines(iterate_lines(replace(source, words=words)))

    params: dict[str, Any] = {"corpora": {"text": {"path": "text.txt", "tokenize": {}}}}
    params["models"] = {
        name: model | {"corpus": "text", "epochs": 1} for name, model in MODELS.items()
    }
    (study / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    usage = run_process(["dvc", "repro", "train"], study)
    corpus = Corpus.open(study / "data/corpora/text")
    print(f"{study.name}: {corpus.counts.sum():,} tokens of {len(corpus.words):,} words")
    return usage


if __name__ == "__main__":
    typer.run(main)

"""Times every feature on a small and a large study, and then each peer on the large one.

The studies are the starter and the `wikipedia` preset. Name some parts to run only those; the
peers need `large` to have run before. The parts are: small, large, vocabulary, phrases, glove,
word2vec, tuned, pword2vec, fasttext, word2box, compiling, extraction, elmo, probe, tasks,
scoring, threads.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_cache_path

# These slow gensim, and are read when NumPy is imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
WORK_DIRECTORY = user_cache_path("wordshapes") / "bench"


def main(
    parts: Annotated[list[str] | None, typer.Argument()] = None,
    corpus: Annotated[Path | None, typer.Option(help="Text for the large study.")] = None,
    format: Annotated[str | None, typer.Option(help="That text's `tokenize.format`.")] = None,
    treebank: Annotated[Path | None, typer.Option(help="A treebank for the large study.")] = None,
    stanford: Annotated[Path | None, typer.Option(help="Stanford GloVe's build directory.")] = None,
    fasttext: Annotated[Path | None, typer.Option(help="The `fasttext` program.")] = None,
    pword2vec: Annotated[Path | None, typer.Option(help="The `pWord2Vec` program.")] = None,
    work: Annotated[
        Path, typer.Option(help="Where the studies go. They take 7 GB.")
    ] = WORK_DIRECTORY,
) -> None:
    from benchmarks import corpus as text
    from benchmarks import encoders, probes, scoring, threads, training
    from benchmarks.study import Study, time_features
    from benchmarks.timing import print_heading

    small_study, large_study = (Study(work.absolute() / name) for name in ("small", "large"))
    peers: dict[str, Callable[[Study], None]] = {
        "vocabulary": text.benchmark_vocabulary,
        "phrases": text.benchmark_phrases,
        **({"glove": partial(training.benchmark_glove, programs=stanford)} if stanford else {}),
        "word2vec": training.benchmark_word2vec,
        "tuned": training.benchmark_tuned_cbow,
        **(
            {"pword2vec": partial(training.benchmark_pword2vec, program=pword2vec)}
            if pword2vec
            else {}
        ),
        **(
            {"fasttext": partial(training.benchmark_fasttext, program=fasttext)} if fasttext else {}
        ),
        "word2box": training.benchmark_word2box,
        "compiling": training.benchmark_compilation,
        "extraction": encoders.time_extraction,
        "elmo": encoders.time_elmo,
        "probe": probes.time_distance_probe,
        "tasks": probes.time_tasks,
        "scoring": scoring.time_scoring,
        "threads": threads.benchmark_threads,  # Last, since it prints its own table.
    }
    valid_parts = ["small", "large", *peers]
    if unknown_parts := set(parts := parts or valid_parts) - set(valid_parts):
        required_options = {
            "glove": "needs --stanford",
            **{n: f"needs --{n}" for n in ("pword2vec", "fasttext")},
        }
        hint = required_options.get(min(unknown_parts), f"is not one of {', '.join(valid_parts)}")
        raise typer.BadParameter(f"{min(unknown_parts)} {hint}.")

    if "small" in parts:
        small_study.create("starter", {}, {})
        time_features(small_study)
    if "large" in parts:
        corpus_overrides = (
            {"path": str(corpus.absolute()), "tokenize": {"format": format}} if corpus else {}
        )
        large_study.create(
            "wikipedia", corpus_overrides, {"path": str(treebank.absolute())} if treebank else {}
        )
        time_features(large_study)
    if selected_benchmarks := [run for name, run in peers.items() if name in parts]:
        if not (large_study.directory / "report").exists():
            raise typer.BadParameter("run the part `large` first.")
        print_heading(
            "Peers", "Job", "Against", "Ours", "Peer", "Ratio", "Our result", "The peer's"
        )
        for run in selected_benchmarks:
            run(large_study)


main.__doc__ = __doc__
typer.run(main)

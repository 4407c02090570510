"""Times scoring and `wordshapes similar` against gensim, and scoring boxes against vectors."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import gensim_peer
from benchmarks.study import Study
from benchmarks.timing import (
    build_stage_command,
    compare_speed,
    print_comparison,
    run_process,
    time_call,
)
from wordshapes.embeddings.exporting import export_model
from wordshapes.embeddings.loading import load_model, restore_model
from wordshapes.embeddings.model import Model
from wordshapes.evaluation.benchmark import load_benchmarks
from wordshapes.evaluation.metric import compute_item_score, predict_items
from wordshapes.storage.files import read_json
from wordshapes.study.pin import TEMPLATE_DIRECTORY

GENSIM_QUERY_SCRIPT = """
import sys
from gensim.models import KeyedVectors
print(KeyedVectors.load(sys.argv[1]).most_similar(sys.argv[2])[0][0])
"""


def time_scoring(study: Study) -> None:
    """Print the timings of scoring and querying the models of `study`."""
    model_path = study.directory / "data/models/cbow"
    model, word = load_model(model_path), study.corpus.words[500]
    in_mean = [name for name, benchmark in study.benchmarks.items() if benchmark.in_mean]
    with TemporaryDirectory() as directory:
        export_model(model, f"{directory}/vectors.bin")
        for title, method, names, run_count in [
            (f"Similarity scoring, {len(in_mean)} sets", "evaluate_word_pairs", in_mean, 5),
            ("Analogy scoring", "evaluate_word_analogies", ["analogy"], 1),
        ]:
            compute_score = partial(_compute_mean_score, study, model, names)
            timing = min(time_call(compute_score) for _ in range(run_count))
            files = [
                str(study.directory / study.params["benchmarks"][name]["path"]) for name in names
            ]
            arguments = directory, method, files, run_count
            gensim_timing = gensim_peer.call_with_gensim(_time_gensim, *arguments)
            print_comparison(
                title, f"gensim's `{method}`", *zip(timing, gensim_timing, strict=True)
            )
        gensim_command = gensim_peer.PYTHON, "-c", GENSIM_QUERY_SCRIPT, f"{directory}/vectors.kv"
        compare_speed(
            "`wordshapes similar`, whole process",
            "loading the vectors in gensim and querying",
            partial(_read_last_word, "wordshapes", "similar", model_path, word, "--top", "1"),
            partial(_read_last_word, *gensim_command, word),
            runs=5,
        )
    _time_scoring_stage(study)


def _time_gensim(
    directory: str, method: str, files: list[str], run_count: int
) -> tuple[float, str]:
    """Return the best time of `run_count` runs, and the mean score on `files`."""
    from statistics import fmean
    from timeit import repeat

    from gensim.models import KeyedVectors

    def score_files() -> None:
        results = (getattr(vectors, method)(file) for file in files)
        scores[:] = (result[1][0] if "pairs" in method else result[0] for result in results)

    vectors = KeyedVectors.load_word2vec_format(f"{directory}/vectors.bin", binary=True)
    scores = []
    vectors.save(f"{directory}/vectors.kv")  # gensim's native format is the fastest to load.
    return min(repeat(score_files, number=1, repeat=run_count)), f"{fmean(scores):.4f}"


def _time_scoring_stage(study: Study) -> None:
    """Time this checkout's stage in a temporary directory, with symlinks to `study`'s inputs."""
    with TemporaryDirectory() as temporary_name:
        directory = Path(temporary_name)
        (directory / "stages").symlink_to(TEMPLATE_DIRECTORY / "stages")
        shutil.copytree(study.directory / "data/benchmarks", directory / "data/benchmarks")
        (directory / "data/corpora").mkdir()
        for path in "params.yaml", "data/models", "data/snapshots", "data/corpora/wiki":
            (directory / path).symlink_to(study.directory.absolute() / path)

        def run_stage(name: str) -> float:
            run_process(build_stage_command("evaluate_model", name), directory)
            return read_json(directory / "data/scores/models" / name / "metrics.json")["spearman"]

        compare_speed(
            "Scoring vectors: `evaluate_model` for `cbow`, whole process",
            "scoring boxes: the same for `word2box`",
            partial(run_stage, "cbow"),
            partial(run_stage, "word2box"),
            runs=3,
        )


def _compute_mean_score(study: Study, model: Model, names: list[str]) -> str:
    """Return the mean score on the stored benchmarks `names`, with `model`'s caches cleared."""
    model = restore_model(model.saved)
    benchmarks = load_benchmarks(names, study.directory / "data/benchmarks").values()
    scores = (compute_item_score(predict_items(model, benchmark)) for benchmark in benchmarks)
    return f"{fmean(score or 0 for score in scores):.4f}"


def _read_last_word(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1]

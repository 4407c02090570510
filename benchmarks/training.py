"""Compares the trainers with reference implementations, at equal or at tuned settings.

Our time is that of a whole process, including saving the model. Kernels are compiled beforehand.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml

from benchmarks.gensim_peer import call_with_gensim
from benchmarks.plain import estimate_epoch_seconds
from benchmarks.quality import build_saved_model, format_quality, format_subword_quality
from benchmarks.study import Study, iterate_lines
from benchmarks.timing import build_stage_command, print_comparison, run_process, time_call
from wordshapes.compute import resources
from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.corpus.subsample import compute_keep_probabilities
from wordshapes.embeddings.importing import read_import
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.storage.serialization import SavedModel
from wordshapes.study.pin import TEMPLATE_DIRECTORY
from wordshapes.trainers.word2box.trainer import Word2BoxTrainer
from wordshapes.training import loop
from wordshapes.training.registry import parse_model_settings
from wordshapes.training.trainer import TrainerOptions

GENSIM_DEFAULTS = {"window": 5, "negatives": 5, "epochs": 5}
GENSIM_SUBSAMPLE = {"threshold": 1e-3, "formula": "gensim"}
# Tuned on the `wikipedia` preset's text: for CBOW, the fastest settings found that score 0.47.
GENSIM_TUNED_OPTIONS = {"vector_size": 128, "window": 10, "sample": 1e-5, "alpha": 0.1}
GENSIM_TUNED_EPOCHS = 4
TUNED_CBOW_SETTINGS = {"window": 8, "negatives": 11, "subsample": {"threshold": 1e-5}}
PWORD2VEC_TUNED_OPTIONS = "-window 5 -negative 5 -iter 4 -sample 1e-4 -alpha 0.05"
TUNED_SKIPGRAM_SETTINGS = {
    "window": 5, "negatives": 7, "epochs": 8, "learning_rate": 0.6, "noise_exponent": 0.6,
    "subsample": {"threshold": 5e-5},
}  # fmt: skip
# These match fastText's mean score and its RW score on Wikipedia.
FASTTEXT_PARITY_SETTINGS = {"epochs": 7, "negatives": 8}
STANFORD_SETTINGS = {"window": 15, "x_max": 10, "epochs": 15}
STANFORD_EPOCHS_BY_DIM = {50: 15, 300: 2}  # At `dim` 300, all 15 epochs would take half an hour.
# The published model, windows and negative samples, with this project's optimizer.
WORD2BOX_SETTINGS = {
    "dim": 64, "window": 5, "negatives": 2, "share_negatives": 1, "shrink_window": False,
    "close_gaps": False, "loss": "max_margin", "margin": 5, "intersection_temperature": 1.9678,
    "volume_sharpness": 0.3324, "epochs": 5,
}  # fmt: skip
COMPILE_SCRIPT = """
import wordshapes
for kind in "glove", "word2vec", "fasttext", "word2box":
    wordshapes.train(["a b c d"] * 9, kind, epochs=1, subsample={"threshold": 0})
"""


def benchmark_word2vec(study: Study) -> None:
    """Compare word2vec with gensim on the corpus of `study`."""
    jobs = ("CBOW", "cbow", 128), ("CBOW", "cbow", 300), ("Skip-gram", "skipgram", 128)
    thread_count = resources.get_thread_count()
    with TemporaryDirectory() as directory:
        text_path = str(_write_text(study.corpus, Path(directory)))
        for label, mode, dim in jobs:
            values = {"mode": mode, "dim": dim, **GENSIM_DEFAULTS}
            seconds, model = _time_train_stage(study, "word2vec", GENSIM_SUBSAMPLE, **values)
            options = {"vector_size": dim, "sg": int(mode == "skipgram"), "workers": thread_count}
            _, peer_seconds, words, vectors = call_with_gensim(
                _time_gensim, text_path, GENSIM_DEFAULTS["epochs"], options
            )
            scores = (
                format_quality(study, model),
                format_quality(study, build_saved_model(words, vectors)),
            )
            times = seconds, peer_seconds
            print_comparison(f"{label}, dim {dim}", "gensim's training alone", times, scores)


def benchmark_tuned_cbow(study: Study) -> None:
    """Compare tuned CBOW from raw text with tuned gensim's from in-vocabulary tokens."""
    options = GENSIM_TUNED_OPTIONS | {"workers": resources.get_thread_count()}
    with TemporaryDirectory() as directory:
        text_path = str(_write_text(study.corpus, Path(directory)))
        *peer_times, words, vectors = call_with_gensim(
            _time_gensim, text_path, GENSIM_TUNED_EPOCHS, options
        )
    peer_score = format_quality(study, build_saved_model(words, vectors))
    for epochs in 4, 6:
        values = {"epochs": epochs, "learning_rate": 1.2 / epochs**0.5, **TUNED_CBOW_SETTINGS}
        seconds, model = _time_from_raw_text(study, "word2vec", **values)
        times, scores = (seconds, sum(peer_times)), (format_quality(study, model), peer_score)
        print_comparison(f"CBOW from raw text, {epochs} epochs", "tuned gensim", times, scores)


def _time_gensim(path: str, epochs: int, options: dict) -> tuple[float, float, list[str], Any]:
    """Return the counting and training times, the words, and the sum of both tables."""
    from time import perf_counter

    from gensim.models import Word2Vec

    model = Word2Vec(min_count=1, **options)
    start = perf_counter()
    model.build_vocab(corpus_file=path)
    middle = perf_counter()
    model.train(corpus_file=path, total_words=model.corpus_total_words, epochs=epochs)
    times = middle - start, perf_counter() - middle
    return *times, model.wv.index_to_key, model.wv.vectors + model.syn1neg


def benchmark_pword2vec(study: Study, program: Path) -> None:
    """Compare tuned input vectors from raw text with those of `program`, also tuned."""
    values = TUNED_SKIPGRAM_SETTINGS | {"mode": "skipgram", "tables": "input"}
    seconds, model = _time_from_raw_text(study, "word2vec", **values)
    options = f"{PWORD2VEC_TUNED_OPTIONS} -size 128 -min-count 1 -batch-size 11 -binary 1"
    env = {**os.environ, "MKL_THREADING_LAYER": "SEQUENTIAL"}  # `program` starts its own threads.
    with TemporaryDirectory() as directory:
        text_path = _write_text(study.corpus, Path(directory))
        output_path = Path(directory, "vectors.bin")
        command = [program.absolute(), "-train", text_path, "-output", output_path]
        command += [*options.split(), "-threads", str(resources.get_thread_count())]
        peer_seconds, _ = time_call(lambda: subprocess.check_output(command, env=env))
        peer_model = read_import(ImportSettings(path=output_path))
    scores = format_quality(study, model), format_quality(study, peer_model)
    print_comparison("Skip-gram from raw text", "tuned pWord2Vec", (seconds, peer_seconds), scores)


def benchmark_glove(study: Study, programs: Path) -> None:
    """Compare GloVe from raw text with Stanford's `programs`, which read in-vocabulary tokens."""
    corpus = study.corpus
    env = {**os.environ, "PATH": f"{programs.absolute()}{os.pathsep}{os.environ['PATH']}"}
    with TemporaryDirectory() as name:
        directory = Path(name)
        _write_text(corpus, directory)

        def time_command(command: str) -> tuple[float, str]:
            kwargs: Any = {"cwd": directory, "env": env, "capture_output": True, "text": True}
            return time_call(
                lambda: subprocess.run(command, shell=True, check=True, **kwargs).stderr
            )

        counting_seconds, _ = time_command(
            "vocab_count -min-count 1 < text > vocab && "
            "cooccur -vocab-file vocab -window-size {window} < text > cells && "
            "shuffle < cells > shuffled".format(**STANFORD_SETTINGS)
        )
        for dim, peer_epochs in STANFORD_EPOCHS_BY_DIM.items():
            seconds, model = _time_from_raw_text(study, "glove", dim=dim, **STANFORD_SETTINGS)
            peer_seconds, log = time_command(
                "glove -vocab-file vocab -input-file shuffled -save-file vectors "
                f"-vector-size {dim} -x-max {STANFORD_SETTINGS['x_max']} -iter {peer_epochs} "
                f"-threads {resources.get_thread_count()}"
            )
            if skipped_epochs := STANFORD_SETTINGS["epochs"] - peer_epochs:
                peer_seconds += skipped_epochs * _parse_last_epoch_seconds(log)
                peer_result = f"timed over {peer_epochs} epochs"
            else:
                peer_loss = float(re.findall(r"cost: ([0-9.]+)", log)[-1])
                peer_score = format_quality(
                    study, _read_stanford_model(corpus, directory / "vectors.txt")
                )
                peer_result = f"{peer_score}, cost {peer_loss:.4f}"
            results = (
                f"{format_quality(study, model)}, cost {model.info['loss'][-1]:.4f}",
                peer_result,
            )
            times = seconds, counting_seconds + peer_seconds
            print_comparison(
                f"GloVe, text to vectors, dim {dim}", "Stanford's four programs", times, results
            )


def _parse_last_epoch_seconds(log: str) -> float:
    *_, start, stop = (
        time.mktime(time.strptime(timestamp, "%m/%d/%y - %I:%M.%S%p"))
        for timestamp in re.findall(r"^(.+), iter: ", log, re.MULTILINE)
    )
    return stop - start


def _read_stanford_model(corpus: Corpus, path: Path) -> SavedModel:
    lines = path.read_text("utf-8").splitlines()
    vector_by_word = {word: vector for word, *vector in map(str.split, lines)}
    vectors = np.array([vector_by_word[word] for word in corpus.words], np.float32)
    vectors -= np.average(vectors, axis=0, weights=corpus.counts**0.75)  # as `subtract_mean` does
    return build_saved_model(corpus.words, vectors)


def benchmark_fasttext(study: Study, program: Path) -> None:
    """Compare fastText with `program`, at its defaults except `dim`, on in-vocabulary tokens."""
    parity_label = "{epochs} epochs, {negatives} negatives".format(**FASTTEXT_PARITY_SETTINGS)
    runs = {
        "its defaults": _time_train_stage(study, "fasttext", {}),
        parity_label: _time_train_stage(study, "fasttext", {}, **FASTTEXT_PARITY_SETTINGS),
    }
    with TemporaryDirectory() as directory:
        text_path, prefix = _write_text(study.corpus, Path(directory)), Path(directory, "model")
        command = [program.absolute(), "skipgram", "-input", text_path, "-output", prefix]
        options = f"-dim 128 -minCount 1 -verbose 0 -thread {resources.get_thread_count()}".split()
        peer_seconds, _ = time_call(lambda: subprocess.run([*command, *options], check=True))
        peer_model = read_import(ImportSettings(path=prefix.with_suffix(".bin")))
        raw_score = format_subword_quality(study, peer_model)
        tensors = peer_model.tensors
        mean = np.average(tensors["vectors"], axis=0, weights=tensors["counts"] ** 0.75)
        centered_tensors = {
            key: tensors[key] - mean.astype(np.float32) for key in ("vectors", "ngrams")
        }
        centered_score = format_subword_quality(
            study, SavedModel(peer_model.info, centered_tensors)
        )
        peer_result = f"{raw_score}; centered as ours are, {centered_score}"
    for label, (seconds, model) in runs.items():
        megabytes = sum(map(len, model.serialize().values())) / 1e6
        results = f"{format_subword_quality(study, model)}, {megabytes:.0f} MB", peer_result
        times = seconds, peer_seconds
        print_comparison(f"fastText training, {label}", "`fasttext skipgram`", times, results)


def benchmark_word2box(study: Study) -> None:
    """Compare Word2Box with the published algorithm in eager torch, on the corpus of `study`."""
    subsample = {"threshold": 1e-3}
    seconds, model = _time_train_stage(study, "word2box", subsample, **WORD2BOX_SETTINGS)
    probabilities = compute_keep_probabilities(study.corpus.counts, SubsampleSettings(**subsample))
    corpus = replace(study.corpus, keep_probabilities=probabilities)
    values = {"kind": "word2box", "corpus": "", **WORD2BOX_SETTINGS, "size_rate": 1}
    settings: Any = parse_model_settings(values)
    trainer = Word2BoxTrainer(corpus, settings, TrainerOptions(0, "cpu"))
    epoch_seconds = estimate_epoch_seconds(corpus, trainer, resources.select_device(), 150)
    times = seconds, settings.epochs * epoch_seconds
    results = format_quality(study, model), "timed over 150 batches"
    print_comparison("Word2Box", "the published recipe, in torch", times, results)


def benchmark_compilation(study: Study) -> None:
    """Print the time that compiling every kernel adds to a process in the directory of `study`."""
    command = [sys.executable, "-c", COMPILE_SCRIPT]
    with TemporaryDirectory() as cache_directory:
        env = {**os.environ, "XDG_CACHE_HOME": cache_directory}
        cold_seconds, warm_seconds = (
            run_process(command, study.directory, env)[""].seconds for _ in range(2)
        )
    print(f"| Compiling every kernel | | {cold_seconds - warm_seconds:.3g} s | | | | |")


def compile_kernels(values: dict[str, Any]) -> None:
    """Fill the kernel cache for the model settings `values`, by training on a two-word corpus."""
    ids = np.array([0, 1, LINE_END], np.int32)
    ids.flags.writeable = False  # Numba compiles separately for a read-only memory map.
    corpus = Corpus(ids, ["a", "b"], np.ones(2, np.int64), np.ones(2, np.float32), {})
    with redirect_stderr(StringIO()):
        loop.train(corpus, parse_model_settings(values | {"corpus": "", "epochs": 1}), 0)


def _time_from_raw_text(study: Study, kind: str, **values: Any) -> tuple[float, SavedModel]:
    compile_kernels({"kind": kind} | {key: v for key, v in values.items() if key != "subsample"})
    for key in "tokenize", "vocab":
        values[key] = getattr(study.text, key).model_dump(exclude_defaults=True)
    script = f"import wordshapes; wordshapes.train({str(study.text.path)!r}, {kind!r}, **{values})"
    with TemporaryDirectory() as name:
        seconds = _time_process([sys.executable, "-c", f"{script}.save('model')"], Path(name))
        return seconds, SavedModel.read(Path(name, "model"))


def _time_train_stage(
    study: Study, kind: str, subsample: dict, **values: Any
) -> tuple[float, SavedModel]:
    values |= {"kind": kind, "corpus": "wiki"}
    compile_kernels(values)
    params = {"seed": 0, "corpora": {"wiki": {"subsample": subsample}}, "models": {"timed": values}}
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "stages").symlink_to(TEMPLATE_DIRECTORY / "stages")
        shutil.copytree(study.directory / "data/corpora/wiki", directory / "data/corpora/wiki")
        (directory / "params.yaml").write_text(yaml.safe_dump(params))
        run_process(build_stage_command("subsample", "wiki"), directory)
        seconds = _time_process(build_stage_command("train", "timed"), directory)
        return seconds, SavedModel.read(directory / "data/models/timed")


def _time_process(command: list[str], directory: Path) -> float:
    """Unlike `run_process`, this does not sample memory, which takes CPU time from `command`."""
    return time_call(lambda: subprocess.run(command, cwd=directory, check=True))[0]


def _write_text(corpus: Corpus, directory: Path) -> Path:
    with (directory / "text").open("w", encoding="utf-8") as file:
        file.writelines(iterate_lines(corpus))
    return directory / "text"

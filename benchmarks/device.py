"""Checks and times every trainer, encoder and probe task on a GPU, against all CPU cores.

    python -m benchmarks.device [--corpus data/corpora/NAME] [--scale 0.1]

It generates its data and weights, and needs neither a network nor DVC. It exits with 1 if a job
raises, differs from the CPU's result by more than TOLERANCE, or differs between two runs.
WORDSHAPES_DEVICE=cpu:0 runs the GPU's code paths on the CPU.
"""

import hashlib
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import typer

from benchmarks.encoders import run_encoder, write_random_elmo
from benchmarks.synthetic import generate_corpus, generate_sentences, write_random_bert
from benchmarks.timing import print_heading, print_row, time_call
from wordshapes.compute import resources
from wordshapes.core.errors import UserError, exit_on_error
from wordshapes.corpus.corpus import Corpus
from wordshapes.encoders.extraction import extract_states, prepare_encoder
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import States
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.storage.serialization import SavedModel
from wordshapes.training.loop import create_trainer
from wordshapes.training.registry import MODEL_SETTINGS, TRAINERS, parse_model_settings
from wordshapes.training.trainer import DeviceTrainer, EpochChunk
from wordshapes.treebank.trees import Sentence

TOLERANCE = 0.03
TOKEN_COUNT, WORD_COUNT, SENTENCE_COUNT = 16_000_000, 70_000, 14_000
CPU_SENTENCE_COUNT = 500  # An encoder's speed on the CPU is measured on this many sentences.


class Measurement(NamedTuple):
    tokens_per_second: float
    result: Any  # A loss, vectors or scores, to compare between the devices.
    digest: str  # Of the output's bytes, to compare between two runs.


type Job = Callable[[], Measurement]  # It runs on the device in WORDSHAPES_DEVICE.


def measure_trainer(corpus: Corpus, **values: Any) -> Measurement:
    """Run the first two epochs. The first compiles the steps, and the second is timed."""
    trainer, _ = create_trainer(corpus, parse_model_settings({"corpus": "", **values}), 0, None)
    compute_mean_loss(trainer.run_epoch(0))
    seconds, loss = time_call(lambda: compute_mean_loss(trainer.run_epoch(1)))
    return Measurement(corpus.counts.sum() / seconds, loss, hash_arrays(trainer.state.values()))


def compute_mean_loss(chunks: Iterable[EpochChunk]) -> float:
    loss = example_count = 0.0
    for chunk in chunks:
        loss, example_count = loss + chunk.loss, example_count + chunk.example_count
    return float(loss / example_count)


def measure_encoder(settings: EncoderSettings, sentences: list[Sentence]) -> Measurement:
    if resources.select_device() == "cpu":
        sentences = sentences[:CPU_SENTENCE_COUNT]
    encoder = prepare_encoder(settings, resources.select_device(), sentences)
    with torch.no_grad():
        vectors = encoder.encode(sentences[:16]).float().cpu().numpy()
    seconds, _ = time_call(lambda: run_encoder(encoder, sentences))
    return Measurement(count_words(sentences) / seconds, vectors, hash_arrays([vectors]))


def measure_probes(get_states: Callable[[], States], **values: Any) -> Measurement:
    """Time the entire `probe` stage. A training word counts once for each layer."""
    states, settings = get_states(), ProbeSettings(encoder="", **values)
    with TemporaryDirectory() as directory:
        output_directory = Path(directory, "probes")
        seconds, _ = time_call(lambda: train_probes(states, settings, 0, output_directory))
        saved = SavedModel.read(output_directory)
        digest = hash_arrays(saved.tensors[name] for name in sorted(saved.tensors))
    cells = saved.info["grid"]
    scores = [score or 0 for cell in cells for score in cell["dev"].values()]
    word_count = count_words(states.sentences("train")) * len(cells)
    return Measurement(word_count / seconds, scores, digest)


def hash_arrays(arrays: Iterable[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def count_words(sentences: list[Sentence]) -> int:
    return sum(len(sentence.words) for sentence in sentences)


def list_training_jobs(corpus: Corpus) -> Iterator[tuple[str, Job]]:
    """Yield every kind and mode that can use a device. A long training compiles its step."""
    for kind in TRAINERS.list_kinds():
        if issubclass(TRAINERS.load_class(kind), DeviceTrainer):
            measure = partial(measure_trainer, corpus, kind=kind)
            yield kind, partial(measure, epochs=2)
            if "mode" in MODEL_SETTINGS.load_class(kind).model_fields:
                yield f"{kind}, skip-gram", partial(measure, epochs=2, mode="skipgram")
    for kind in "glove", "word2vec", "word2box":
        yield f"{kind}, 2 of 100 epochs", partial(measure_trainer, corpus, kind=kind, epochs=100)


def list_treebank_jobs(sentence_count: int, directory: Path) -> Iterator[tuple[str, Job]]:
    """Yield the encoders that compute on the device, and the probes."""
    sentences = generate_sentences(sentence_count)
    treebank = {"train": sentences[sentence_count // 7 :], "dev": sentences[: sentence_count // 7]}
    for name in "bert", "elmo", "states":
        (directory / name).mkdir()
    write_random_bert(directory / "bert")
    write_random_elmo(directory / "elmo")
    bert = EncoderSettings(kind="transformer", path=directory / "bert", treebank="")
    encoders = {
        "BERT-base": bert,
        "ELMo": EncoderSettings(kind="elmo", path=directory / "elmo", treebank=""),
        "decay control": bert.model_copy(update={"control": "decay"}),
        "random_lstm control": bert.model_copy(update={"control": "random_lstm"}),
    }
    for name, settings in encoders.items():
        yield name, partial(measure_encoder, settings, treebank["train"])
    measure = partial(
        measure_probes, cache(lambda: extract_states(bert, treebank, directory / "states"))
    )
    yield "probes, 13 layers", measure
    yield "probes and control tasks, 2 layers", partial(measure, layers=[6, 7], control_tasks=True)


def compare_devices(name: str, job: Job, device: str) -> bool:
    """Run `job` on `device` and on the CPU, print a table row, and return whether it passed."""
    try:
        with patch.dict(os.environ, WORDSHAPES_DEVICE=device):
            first_run, second_run = job(), job()
        with patch.dict(os.environ, WORDSHAPES_DEVICE="cpu"):
            expected = job()
    except Exception as error:  # The remaining jobs still run.
        traceback.print_exc()
        print_row(name, f"raised {type(error).__name__}", *[""] * 4)
        return False
    difference = np.subtract(second_run.result, expected.result)
    error = np.linalg.norm(difference) / np.linalg.norm(expected.result)
    is_repeatable = first_run.digest == second_run.digest
    speed, cpu_speed = second_run.tokens_per_second, expected.tokens_per_second
    speeds = f"{speed:,.0f}", f"{cpu_speed:,.0f}", f"{speed / cpu_speed:.1f}×"
    print_row(name, f"{error:.2%}", "yes" if is_repeatable else "NO", *speeds)
    return bool(error <= TOLERANCE and is_repeatable)


def main(corpus: Path | None = None, scale: float = 1) -> None:
    """`corpus` replaces the generated corpus. `scale` multiplies the generated data's size."""
    if (device := resources.select_device()) == "cpu":
        raise UserError("there is no GPU to compare with the CPU. Set WORDSHAPES_DEVICE.")
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    columns = "Job", "Error against the CPU", "Repeats", "Tokens/s", "CPU tokens/s", "Ratio"
    print_heading(f"{name}, against {resources.get_thread_count()} CPU threads", *columns)
    sizes = int(scale * TOKEN_COUNT), int(scale * WORD_COUNT)
    with TemporaryDirectory() as directory:
        jobs = [
            *list_training_jobs(Corpus.open(corpus) if corpus else generate_corpus(*sizes)),
            *list_treebank_jobs(int(scale * SENTENCE_COUNT), Path(directory)),
        ]
        failures = [name for name, job in jobs if not compare_devices(name, job, device)]
    if failures:
        sys.exit(f"Failed: {'; '.join(failures)}.")


if __name__ == "__main__":
    with exit_on_error():
        typer.run(main)

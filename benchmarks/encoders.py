"""Compares extraction with direct calls to transformers, and measures ELMo's throughput.

As a script, it prints each model's relative error against a one-sentence float32 call:

    python -m benchmarks.encoders data/raw/ewt FacebookAI/roberta-base openai-community/gpt2

With --time, it prints their speed in each precision instead.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
import torch
import transformers
import typer

from benchmarks.study import Study
from benchmarks.timing import print_comparison, print_heading, print_row, time_call
from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import get_precision_name, select_precision
from wordshapes.encoders.encoder import Encoder
from wordshapes.encoders.extraction import encode_in_batches
from wordshapes.encoders.loading import load_encoder
from wordshapes.treebank.settings import TreebankSettings
from wordshapes.treebank.splits import load_split, read_treebank
from wordshapes.treebank.trees import Sentence

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

CPU_ONLY_PRECISIONS = ["int8"] if resources.select_device() == "cpu" else []


def time_extraction(study: Study) -> None:
    """Print the extraction times of the BERT model in `study`."""
    time_model(study.directory / "data/raw/bert", load_split(study.treebank, "dev"))


def time_model(model: str | Path, sentences: list[Sentence]) -> None:
    """Print the best of two times for `model` to encode 500 `sentences`, excluding loading."""
    sample, reference = sentences[:500], ReferenceEncoder(model)
    sorted_sentences = sorted(
        sample, key=lambda s: len(reference.tokenize_batch([s])["input_ids"][0])
    )
    batches = [
        sorted_sentences[start : start + 32] for start in range(0, len(sorted_sentences), 32)
    ]
    precisions = [
        "float32",
        get_precision_name(select_precision(resources.select_device())),
        *CPU_ONLY_PRECISIONS,
    ]
    encoders = {name: load_encoder(model, precision=name) for name in dict.fromkeys(precisions)}
    errors = [
        compute_relative_errors(encoder, reference, sample[:10]).mean()
        for encoder in encoders.values()
    ]

    candidates = [partial(run_encoder, encoder, sample) for encoder in encoders.values()]
    candidates.append(lambda: [reference(batch) for batch in batches])
    *durations, reference_seconds = np.min(
        [[time_call(candidate)[0] for candidate in candidates] for _ in range(2)], 0
    )
    peer = "transformers in float32, sorted batches of 32"
    for name, seconds, error in zip(encoders, durations, errors, strict=True):
        print_comparison(
            f"BERT extraction in {name}",
            peer,
            (seconds, reference_seconds),
            (f"{error:.1%} error", ""),
        )


def time_elmo(study: Study) -> None:
    """Print the throughput on `study` of an ELMo of the original size, with random weights."""
    sample = load_split(study.treebank, "dev")[:2000]
    with TemporaryDirectory() as directory:
        parameter_count = write_random_elmo(Path(directory))
        encoder = load_encoder(directory)
    seconds, _ = time_call(lambda: run_encoder(encoder, sample))
    throughput = f"{sum(len(sentence.words) for sentence in sample) / seconds:,.0f} words/s"
    print_row(
        f"ELMo, {parameter_count:,} parameters", "", f"{seconds:.3g} s", "", "", throughput, ""
    )


def compare_accuracy(models: list[str], sample: list[Sentence]) -> None:
    """Print the relative errors of `models` on `sample`, in each precision."""
    precisions = ["float32", "bfloat16", *CPU_ONLY_PRECISIONS]
    columns = (column for name in precisions for column in (f"{name}, mean", "largest"))
    print_heading("Relative error", "Model", *columns, "Layer 3 alone, largest")
    for model in models:
        reference, cells = ReferenceEncoder(model), []
        for precision in precisions:
            errors = compute_relative_errors(
                load_encoder(model, precision=precision), reference, sample
            )
            cells += [f"{errors.mean():.1e}", f"{errors.max():.1e}"]
        truncated_encoder = load_encoder(model, precision="float32", layers=[3])
        print_row(
            model,
            *cells,
            f"{compute_relative_errors(truncated_encoder, reference, sample).max():.1e}",
        )


def compute_relative_errors(
    encoder: Encoder, reference: Callable[[list[Sentence]], torch.Tensor], sample: list[Sentence]
) -> torch.Tensor:
    """Return the errors (layers, words) of `encoder` against `reference` on `sample`."""
    expected = torch.cat([reference([sentence]) for sentence in sample], 1)[encoder.layers]
    return (encoder.encode(sample).float().cpu() - expected).norm(dim=-1) / expected.norm(dim=-1)


def run_encoder(encoder: Encoder, sentences: list[Sentence]) -> None:
    """Encode `sentences` with `encoder`, and discard the vectors."""
    encoder.prepare(sentences)
    for _ in encode_in_batches(encoder, sentences):
        pass


class ReferenceEncoder:
    """Calls transformers as its documentation does, and averages each word's subword tokens."""

    def __init__(self, model: str | Path) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        if not self.tokenizer("")["input_ids"]:  # GPT-2's adds no start token by default.
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(model, add_bos_token=True)
        self.model = transformers.AutoModel.from_pretrained(model, dtype=torch.float32)
        self.model.to(resources.select_device())

    def tokenize_batch(self, batch: list[Sentence]) -> Any:
        # Words in a sentence follow a space. ModernBERT's tokenizer ignores `add_prefix_space`.
        words = [[f" {word}" for word in sentence.words] for sentence in batch]
        padding = len(batch) > 1
        return self.tokenizer(words, is_split_into_words=True, padding=padding, return_tensors="pt")

    @torch.inference_mode()
    def __call__(self, batch: list[Sentence]) -> torch.Tensor:
        inputs = self.tokenize_batch(batch).to(self.model.device)
        states = torch.stack(self.model(**inputs, output_hidden_states=True).hidden_states).cpu()
        spans = [
            (row, *inputs.word_to_tokens(row, word))
            for row, sentence in enumerate(batch)
            for word in range(len(sentence.words))
        ]
        return torch.stack([states[:, row, start:end].mean(1) for row, start, end in spans], 1)


def write_random_elmo(directory: Path) -> int:
    """Write an ELMo with random weights to `directory`, and return its parameter count."""
    filters = [[1, 32], [2, 32], [3, 64], [4, 128], [5, 256], [6, 512], [7, 1024]]
    lstm = {"projection_dim": 512, "n_layers": 2, "cell_clip": 3, "proj_clip": 3}
    cnn = {"filters": filters, "n_highway": 2, "activation": "relu", "max_characters_per_token": 50}
    options = {"lstm": lstm | {"use_skip_connections": True}, "char_cnn": cnn}
    (directory / "options.json").write_text(json.dumps(options))

    shapes = {"char_embed": (261, 16), "CNN_proj/W_proj": (2048, 512), "CNN_proj/b_proj": (512,)}
    for k, (width, filter_count) in enumerate(filters):
        shapes |= {
            f"CNN/W_cnn_{k}": (1, width, 16, filter_count),
            f"CNN/b_cnn_{k}": (filter_count,),
        }
    for k in 0, 1:
        for gate in "carry", "transform":
            shapes |= {f"CNN_high_{k}/W_{gate}": (2048, 2048), f"CNN_high_{k}/b_{gate}": (2048,)}
        for layer in 0, 1:
            scope = f"RNN_{k}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
            shapes |= {f"{scope}/W_0": (1024, 16384), f"{scope}/B": (16384,)}
            shapes[f"{scope}/W_P_0"] = (4096, 512)
    with h5py.File(directory / "weights.hdf5", "w") as file:
        file.update({name: (torch.randn(shape) * 0.03).numpy() for name, shape in shapes.items()})
    return sum(int(np.prod(shape)) for shape in shapes.values())


def main(treebank: Path, models: list[str], every: int = 200, time: bool = False) -> None:
    dev = read_treebank(TreebankSettings(path=treebank))["dev"]
    if time:
        for model in models:
            print_heading(
                model, "Job", "Against", "Ours", "Peer", "Ratio", "Our result", "The peer's"
            )
            time_model(model, dev)
    else:
        compare_accuracy(models, dev[::every])


if __name__ == "__main__":
    typer.run(main)

"""Runs an encoder on batches of sentences, and writes a treebank's vectors to disk."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import (
    explain_out_of_memory,
    get_precision_name,
    map_parallel,
    select_precision,
)
from wordshapes.core.errors import UserError
from wordshapes.core.progress import show_progress
from wordshapes.encoders import loading
from wordshapes.encoders.encoder import Encoder
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import STORAGE_DTYPE, States, get_vectors_path
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import get_provenance
from wordshapes.treebank.splits import Treebank, write_treebank
from wordshapes.treebank.trees import Sentence

SAMPLE_WORD_COUNT = 2000
# For a word's bfloat16 vector in the sample. The margin below 2% is for unsampled words.
MAX_RELATIVE_ERROR = 0.015


def extract_states(settings: EncoderSettings, treebank: Treebank, directory: Path) -> States:
    """Encode `treebank` with the encoder of `settings`, and return the states in `directory`."""
    layer_count, width = loading.read_encoder_shape(settings)
    sentences = [sentence for split in treebank.values() for sentence in split]
    layers = settings.select_layers(layer_count)
    byte_count = len(layers) * _count_words(sentences) * width * STORAGE_DTYPE.itemsize
    hint = "List fewer `layers`, or free disk space with `dvc gc --workspace`."
    resources.check_disk(directory, byte_count, hint)

    encoder = prepare_encoder(settings, loading.select_encoder_device(settings), sentences)
    starts = {
        split: _write_vectors(encoder, treebank[split], settings, directory, split)
        for split in treebank
    }
    libraries = ["torch", "transformers"] if settings.kind == "transformer" else ["torch"]
    hub_path = settings.path / "from-hub.json"  # A `hub` download writes its id and revision here.
    precision = get_precision_name(encoder.precision)
    encoder_info = {
        "settings": settings.model_dump(mode="json"),
        "seed": settings.seed,
        "start_token": encoder.adds_start_token,
        "hub": read_json(hub_path) if hub_path.is_file() else None,
        "digest": loading.compute_model_digest(settings),
        "model_layers": layer_count - 1,
        "made_with": get_provenance(resources.select_device(), precision, *libraries),
    }
    states = States(directory, layers, width, starts, encoder_info)
    states.write_info()
    write_treebank(treebank, directory)
    return states


def prepare_encoder(
    settings: EncoderSettings, device: str, sentences: Sequence[Sentence]
) -> Encoder:
    """Return the encoder of `settings` on `device`, prepared to encode `sentences`."""
    if settings.precision == "auto":  # Resolved here, so that every cluster worker uses the same.
        settings = settings.with_precision(_select_precision(settings, device, sentences))
    hint = "The model does not fit: list lower `layers`, set `precision: bfloat16`, or use the CPU."
    with explain_out_of_memory(hint):
        encoder = loading.build_encoder(settings, device)
        encoder.prepare(sentences)
    encoder.factory = prepare_encoder, (settings, device, sentences)
    return encoder


def _select_precision(settings: EncoderSettings, device: str, sentences: Sequence[Sentence]) -> str:
    """Return "bfloat16" if `device` supports it and it is accurate on a sample, else "float32"."""
    if settings.kind not in ("transformer", "elmo") or select_precision(device) != torch.bfloat16:
        return "float32"
    step = max(_count_words(sentences) // SAMPLE_WORD_COUNT, 1)
    sample = sorted(sentences, key=lambda sentence: sentence.words)[::step]

    def encode_sample(precision: str) -> torch.Tensor:
        encoder = prepare_encoder(settings.with_precision(precision), device, sample)
        batches = encode_in_batches(encoder, sample, settings.batch_tokens, cluster=False)
        return torch.cat([vectors for _, vectors in batches], 1)

    expected, actual = encode_sample("float32"), encode_sample("bfloat16")
    is_accurate = (actual - expected).norm(dim=2) <= MAX_RELATIVE_ERROR * expected.norm(dim=2)
    return "bfloat16" if is_accurate.all() else "float32"


def encode_in_batches(
    encoder: Encoder,
    sentences: Sequence[Sentence],
    batch_tokens: int | None = None,
    cluster: bool = True,
) -> Iterator[tuple[list[int], torch.Tensor]]:
    """Yield each batch's indices in `sentences`, and its CPU vectors (layers, words, width)."""
    # A CPU is fastest when a batch fits in its cache.
    batch_tokens = batch_tokens or (512 if resources.select_device() == "cpu" else 16384)
    lengths = [encoder.count_tokens(sentence) for sentence in sentences]
    # Sorting by length minimizes padding. Breaking ties by the words makes the batches, and
    # therefore the rounding errors, independent of the order of `sentences`.
    order = sorted(range(len(sentences)), key=lambda i: (-lengths[i], sentences[i].words))
    batches, start = [], 0
    while start < len(order):
        batch_size = max(batch_tokens // lengths[order[start]], 1)
        batch = order[start : start + batch_size]
        if encoder.precision == torch.int8:
            # Padding changes the last bit of attention, and quantization would amplify that.
            batch = [index for index in batch if lengths[index] == lengths[batch[0]]]
        batches.append(batch)
        start += len(batch)

    inputs = ([sentences[index] for index in batch] for batch in batches)
    outputs = map_parallel(partial(_encode_batch, encoder), inputs, cluster=cluster)
    return zip(batches, outputs, strict=True)


def _encode_batch(encoder: Encoder, sentences: list[Sentence]) -> torch.Tensor:
    with explain_out_of_memory("Lower `batch_tokens`."):
        return encoder.encode(sentences).cpu()


def _count_words(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.words) for sentence in sentences)


def _write_vectors(
    encoder: Encoder,
    sentences: list[Sentence],
    settings: EncoderSettings,
    directory: Path,
    split: str,
) -> list[int]:
    """Append each batch to every layer of the file, and return each sentence's first row index."""
    starts, row, row_count = [0] * len(sentences), 0, _count_words(sentences)
    with (
        show_progress(f"Encoding {split}", len(sentences)) as advance,
        get_vectors_path(directory, split).open("wb") as file,
    ):
        for batch, vectors in encode_in_batches(encoder, sentences, settings.batch_tokens):
            vectors = vectors.to(STORAGE_DTYPE).contiguous()
            _check_finite(vectors, [sentences[index] for index in batch], settings.path)
            for layer_index, layer in enumerate(vectors):
                file.seek((layer_index * row_count + row) * encoder.width * STORAGE_DTYPE.itemsize)
                file.write(layer.view(torch.int16).numpy().data)
            for index in batch:
                starts[index] = row
                row += len(sentences[index].words)
            advance(len(batch))
    return starts


def _check_finite(vectors: torch.Tensor, sentences: list[Sentence], path: Path) -> None:
    if not vectors.sum().isfinite():
        sentence_vectors = vectors.split([len(sentence.words) for sentence in sentences], 1)
        for sentence, values in zip(sentences, sentence_vectors, strict=True):
            if not values.isfinite().all():
                raise UserError(f"{path} produces NaN or infinity for sentence {sentence.id}.")

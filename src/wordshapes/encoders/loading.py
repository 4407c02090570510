"""Identifies and loads the model of an encoder's settings. Each module in kinds/ is one kind."""

import hashlib
from pathlib import Path
from typing import Any

import torch

from wordshapes.compute import resources
from wordshapes.compute.device_check import select_verified_device
from wordshapes.core.registry import Registry
from wordshapes.core.settings import parse_settings
from wordshapes.encoders.controls import DecayEncoder, RandomLstmEncoder
from wordshapes.encoders.encoder import Encoder, EncoderShape
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.storage.serialization import INFO_FILE
from wordshapes.treebank.trees import Sentence

ENCODERS = Registry("kind of encoder", "wordshapes.encoders.kinds.{kind}:{kind}Encoder")
# Saved probes record the digest of these files, so any change here would invalidate them.
_MODEL_FILE_PATTERNS = (
    *("*.safetensors", "pytorch_model*.bin", "*weights.hdf5"),
    *("config.json", "info.json", "*options.json"),
    *("*token*", "*vocab*", "merges.txt", "*.model", "*.spm", "*.codes"),
)


def load_encoder(path_or_hub_id: str | Path, **settings: Any) -> Encoder:
    """Return the encoder at `path_or_hub_id`, with the `settings` of an `encoders` entry.

    >>> load_encoder("google-bert/bert-base-cased", layers=[7])(["I", "ran", "."]).shape
    (1, 3, 768)
    """
    path = Path(path_or_hub_id)
    values = {"kind": _detect_kind(path), "path": path, "treebank": "", **settings}
    return build_encoder(parse_settings(EncoderSettings, values))


def build_encoder(settings: EncoderSettings, device: str | None = None) -> Encoder:
    """Return the encoder of `settings` on `device`, which defaults to a verified device."""
    device = device or select_encoder_device(settings)
    if settings.precision == "auto":  # Only `prepare_encoder` has sentences to test bfloat16 on.
        settings = settings.with_precision("float32")
    encoder = ENCODERS.load_class(settings.kind)(settings, device)
    match settings.control:
        case "decay":
            return DecayEncoder(encoder)
        case "random_lstm":
            return RandomLstmEncoder(encoder, device, settings.seed)
    return encoder


def select_encoder_device(settings: EncoderSettings) -> str:
    """Return the device for the encoder of `settings`, after comparing its output with a CPU's."""
    if settings.kind == "hdf5" or settings.precision == "int8":  # Neither computes on a GPU.
        return resources.select_device()
    sentences = [Sentence(text.split()) for text in ("The chef ran to the store .", "It rained .")]

    @torch.no_grad()
    def encode_sentences(device: str) -> dict[str, Any]:
        return {"vectors": build_encoder(settings, device).encode(sentences).float().cpu().numpy()}

    precision = "float32" if settings.precision == "auto" else settings.precision
    return select_verified_device(encode_sentences, precision)


def read_encoder_shape(settings: EncoderSettings) -> EncoderShape:
    """Return the layer count and width of the model at `settings.path`."""
    return ENCODERS.load_class(settings.kind).read_shape(settings)


def compute_model_digest(settings: EncoderSettings) -> str | None:
    """Return the SHA-256 of the model files at `settings.path`, or None for the `hdf5` kind."""
    if settings.kind == "hdf5":
        return None
    digest = hashlib.sha256()
    paths = {path for pattern in _MODEL_FILE_PATTERNS for path in settings.path.glob(pattern)}
    for path in sorted(paths):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _detect_kind(path: Path) -> str:
    if (path / INFO_FILE).is_file():
        return "static"
    return "elmo" if any(path.glob("*options.json")) else "transformer"

"""Compares `precision: int8` with float32 and with exact integer arithmetic."""

import string
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.encoders.extraction import encode_in_batches
from wordshapes.encoders.int8 import QuantizedLinear
from wordshapes.encoders.loading import build_encoder, load_encoder
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import STORAGE_DTYPE, States
from wordshapes.probes.parser import load_probe
from wordshapes.storage.files import list_files
from wordshapes.treebank.trees import Sentence

pytestmark = pytest.mark.slow
requires_avx2 = pytest.mark.skipif(
    not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs an x86 CPU with AVX2"
)
WORDS = ["a", "cat", "sat", "on", "it"]


@pytest.fixture(autouse=True)
def cpu_device(monkeypatch):
    monkeypatch.setenv("WORDSHAPES_DEVICE", "cpu")


def save_model(family, directory):
    letters = string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=64, **sizes)
    config.intermediate_size = config.d_ff = config.embedding_size = 64
    config.initializer_range = 0.1  # The default weights are too small to affect the states.
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    transformers.BertTokenizer({t: i for i, t in enumerate(tokens)}).save_pretrained(directory)
    return directory


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@requires_avx2
def test_maximum_products_do_not_saturate():
    linear = QuantizedLinear(torch.ones(16, 256), torch.arange(16.0), torch.zeros(2, 256))
    expected = 3 * 256 + np.arange(16.0)
    assert linear(torch.full((1, 256), 3.0))[0].numpy() == pytest.approx(expected, rel=1e-5)
    assert linear(torch.zeros(1, 256))[0].numpy() == pytest.approx(np.arange(16.0))


@requires_avx2
def test_outlier_dimensions_and_tokens_preserve_accuracy():
    torch.manual_seed(0)
    inputs, weight = torch.randn(100, 64), torch.randn(32, 64)
    inputs[:, 0] += 200
    inputs[:, 1] *= 200
    weight[:, :2] /= 200
    inputs[-1] *= 1000
    actual = QuantizedLinear(weight, None, inputs[:50])(inputs[50:])
    assert compute_relative_error(actual[:-1].numpy(), (inputs[50:-1] @ weight.T).numpy()) < 0.04


@requires_avx2
@pytest.mark.parametrize("family", ["bert", "albert", "gpt2", "t5", "mamba"])
def test_int8_vectors_approximate_float32(tmp_path, family):
    expected = load_encoder(save_model(family, tmp_path), precision="float32")(WORDS)
    quantized_states = load_encoder(tmp_path, precision="int8")(WORDS)
    assert 1e-4 < compute_relative_error(quantized_states[-1], expected[-1]) < 0.05
    assert (
        load_encoder(tmp_path, precision="int8", layers=[1])(WORDS) == quantized_states[[1]]
    ).all()


@requires_avx2
def test_int8_vectors_are_identical_in_any_batch(tmp_path):
    encoder = load_encoder(save_model("bert", tmp_path), precision="int8")
    rng = np.random.default_rng(0)
    sentences = [Sentence(rng.choice(WORDS, n).tolist()) for n in rng.integers(1, 20, 80)]
    for batch, vectors in encode_in_batches(encoder, sentences):
        unbatched_states = np.concatenate([encoder(sentences[index].words) for index in batch], 1)
        assert (vectors.numpy() == unbatched_states).all()


@requires_avx2
def test_int8_stages_are_deterministic_and_probe_keeps_precision(run_stages, monkeypatch):
    encoder = {"kind": "transformer", "path": save_model("bert", "bert"), "precision": "int8"}

    def read_outputs(thread_count):
        monkeypatch.setenv("WORDSHAPES_THREADS", str(thread_count))
        run_stages(encoder | {"layers": [2]}, {"tasks": ["distance"]}, ["extract", "probe"])
        return {path: path.read_bytes() for path in list_files(Path("data"))}

    assert read_outputs(1) == read_outputs(3)
    states = States.open(Path("data/states/x"))
    assert states.encoder["made_with"]["precision"] == "int8"
    words, start = states.sentences("dev")[3].words, states.starts["dev"][3]
    reencoded_states = torch.from_numpy(load_probe("data/probes/x").encoder(words)[0]).to(
        STORAGE_DTYPE
    )
    assert torch.equal(reencoded_states, states.mmap_layer("dev", 2)[start : start + len(words)])


def test_int8_rejects_unsupported_kind_and_device(tmp_path, monkeypatch):
    values = {"path": save_model("bert", tmp_path), "treebank": "", "precision": "int8"}
    with pytest.raises(UserError, match="`precision: int8` needs `kind: transformer`"):
        parse_settings(EncoderSettings, values | {"kind": "elmo"})
    settings = parse_settings(EncoderSettings, values | {"kind": "transformer"})
    with pytest.raises(UserError, match="only on a CPU.*WORDSHAPES_DEVICE=cpu"):
        build_encoder(settings, "cuda")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"neon": True})
    with pytest.raises(UserError, match="needs an x86 CPU with AVX2"):
        build_encoder(settings, "cpu")

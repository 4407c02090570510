"""The device check before extraction. "cpu:0" runs the GPU code paths on the CPU."""

import string

import pytest
import transformers

from wordshapes.compute import resources
from wordshapes.encoders.extraction import extract_states
from wordshapes.encoders.kinds.transformer import TransformerEncoder
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.treebank.trees import Sentence


@pytest.mark.parametrize(("factor", "expected_device"), [(1, "cpu:0"), (-1, "cpu")])
@pytest.mark.slow
def test_extraction_uses_device_only_if_it_matches_cpu(
    tmp_path, monkeypatch, factor, expected_device
):
    config = transformers.BertConfig(vocab_size=31, hidden_size=24, num_hidden_layers=1)
    transformers.BertModel(config).save_pretrained(tmp_path)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    (tmp_path / "vocab.txt").write_text("\n".join(tokens))
    initialize = TransformerEncoder.__init__

    def initialize_with_error(encoder, settings, device):
        initialize(encoder, settings, device)
        encoder._model.embeddings.LayerNorm.weight *= 1 if device == "cpu" else factor

    monkeypatch.setattr(TransformerEncoder, "__init__", initialize_with_error)
    monkeypatch.delenv("WORDSHAPES_DEVICE", raising=False)
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr(resources, "_DEFAULT_GPU", "cpu:0")
    monkeypatch.setattr(resources, "_is_gpu_rejected", False)
    settings = EncoderSettings(kind="transformer", path=tmp_path, treebank="")
    states = extract_states(settings, {"train": [Sentence(["a", "b"], [0, 1])]}, tmp_path)
    assert states.encoder["made_with"]["device"] == expected_device

"""Compares untrained models of architectures other than BERT and GPT-2 with direct calls."""

import io
import json
import string

import numpy as np
import pytest
import sentencepiece
import torch
import transformers

from wordshapes.core.errors import UserError
from wordshapes.encoders.loading import load_encoder
from wordshapes.probes.parser import load_probe
from wordshapes.treebank.trees import Sentence

pytestmark = pytest.mark.slow

WORDS = list("abcde")  # one subword token each
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
SIZES = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 4}
ATTENTION = {"num_attention_heads": 2, "intermediate_size": 16}
TEXT_CONFIG = SIZES | ATTENTION | {"num_key_value_heads": 2, "head_dim": 8}
VISION_CONFIG = {
    "hidden_size": 8,
    "num_hidden_layers": 4,
    "image_size": 8,
    "patch_size": 4,
    **ATTENTION,
}
QWEN_VISION = {"depth": 4, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2}
QWEN_TEXT = TEXT_CONFIG | {"linear_key_head_dim": 4, "linear_value_head_dim": 4}
CONFIGS = {
    "gemma3": {
        "text_config": TEXT_CONFIG,
        "vision_config": VISION_CONFIG,
        "mm_tokens_per_image": 4,
    },
    "qwen3_5": {"text_config": QWEN_TEXT, "vision_config": QWEN_VISION | {"out_hidden_size": 16}},
    "mistral3": {"text_config": dict(TEXT_CONFIG), "vision_config": dict(VISION_CONFIG)},
    "modernbert": SIZES | ATTENTION | {"pad_token_id": 0},
    "llama": TEXT_CONFIG,
    "xlm": {"vocab_size": 64, "emb_dim": 16, "n_layers": 4, "n_heads": 2},
    "mamba": SIZES,
    "t5": {"vocab_size": 64, "d_model": 16, "num_layers": 4, "d_ff": 16, "d_kv": 4},
    "opt": SIZES
    | ATTENTION
    | {"ffn_dim": 16, "word_embed_proj_dim": 8, "do_layer_norm_before": False},
}


def save_model(family, directory):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **CONFIGS[family])
    build_model = (
        transformers.T5EncoderModel if family == "t5" else transformers.AutoModel.from_config
    )
    model = build_model(config).eval()
    model.save_pretrained(directory)
    transformers.BertTokenizer({t: i for i, t in enumerate(TOKENS)}).save_pretrained(directory)
    return model


@pytest.mark.parametrize("family", CONFIGS)
@torch.no_grad()
def test_every_layer_matches_transformers(tmp_path, family):
    model = save_model(family, tmp_path)
    ids = torch.tensor([[TOKENS.index(token) for token in ["[CLS]", *WORDS, "[SEP]"]]])
    mask = torch.ones_like(ids)
    states = model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
    if family == "mamba":  # It omits layer 0, and returns its last layer before and after a norm.
        states = model.embeddings(ids), *states[:3], states[4]
    expected = np.zeros((5, len(WORDS), 16), np.float32)
    for layer, state in zip(expected, states, strict=True):
        layer[:, : state.shape[-1]] = state[0, 1:-1]

    encoder = load_encoder(tmp_path, precision="float32")
    padded_states = encoder.encode([Sentence(WORDS), Sentence(WORDS * 2)])[:, : len(WORDS)]
    assert padded_states.cpu().numpy() == pytest.approx(expected, abs=1e-5)
    for layer in range(4):
        truncated_encoder = load_encoder(tmp_path, precision="float32", layers=[layer])
        assert truncated_encoder(WORDS) == pytest.approx(expected[[layer]], abs=1e-5)
        block_counts = [
            len(m) for m in truncated_encoder._model.modules() if isinstance(m, torch.nn.ModuleList)
        ]
        assert block_counts[0] <= layer + 1 or family == "xlm"
    bfloat16_vectors = load_encoder(tmp_path, precision="bfloat16")(WORDS)
    assert np.linalg.norm(bfloat16_vectors - expected) < 0.03 * np.linalg.norm(expected)


def test_narrower_last_layer_can_be_probed(run_stages, tmp_path):
    save_model("opt", tmp_path / "opt")
    run_stages({"kind": "transformer", "path": "opt"}, {"layers": [4]})
    assert np.isfinite(load_probe("data/probes/x").parse(WORDS).distances).all()


def test_tokenizer_loads_from_sentencepiece_file(tmp_path):
    model, file = save_model("t5", tmp_path), io.BytesIO()
    lines = iter(["the cat sat on the mat", "a dog ran to the cat"])
    options = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=file, vocab_size=19, **options
    )
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "spiece.model").write_bytes(file.getvalue())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"extra_ids": 0}))

    words = ["the", "dog", "sat"]
    token_ids = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue()).encode(words)
    ids = torch.tensor([[*(token for word in token_ids for token in word), 1]])
    states = torch.cat(model(ids, output_hidden_states=True).hidden_states).detach()[:, :-1]
    expected = np.stack(
        [word_states.mean(1) for word_states in states.split([*map(len, token_ids)], 1)], 1
    )
    assert load_encoder(tmp_path, precision="float32")(words) == pytest.approx(expected, abs=1e-5)


def test_load_encoder_rejects_model_without_hidden_size(tmp_path):
    transformers.ResNetConfig().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="a resnet model is unsupported"):
        load_encoder(tmp_path)

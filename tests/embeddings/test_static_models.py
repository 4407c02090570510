import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.embeddings.exporting import export_model

TOKENS = ["[UNK]", "cat", "dog", "##s", "the"]
TABLE = np.array([[9, 9], [3, 4], [1, 0], [0, 2], [-1, 1]], np.float32)


@pytest.fixture
def directory(tmp_path):
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"embedding.weight": TABLE}, tmp_path / "model.safetensors")
    return tmp_path


def test_word_is_the_mean_of_its_tokens_after_saving(directory):
    wordshapes.import_vectors(directory).save(directory / "saved")
    model = wordshapes.load(directory / "saved")
    assert list(model) == ["cat", "dog", "the"]
    assert model.look_up(["Cats", "cat_dog"]).tolist() == [[1.5, 3], [2, 2]]
    assert model.knows(["dogs", "bird", "cat dog"]).tolist() == [True, False, False]


def test_model2vec_mapping_weights_and_normalization_apply(directory):
    tensors = {"mapping": np.array([0, 2, 2, 3, 1]), "weights": np.array([1, 3, 1, 2, 1.0])}
    save_file(tensors | {"embeddings": TABLE[:4]}, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps({"normalize": True}))
    assert wordshapes.import_vectors(directory)["cats"] == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_truncated_file_is_named(directory, name):
    (directory / name).write_bytes((directory / name).read_bytes()[:30])
    with pytest.raises(UserError, match=name):
        wordshapes.import_vectors(directory)


@pytest.mark.parametrize(
    "content, message", [("", "truncated"), ("[1]", "`type`"), ('[{"type": "a.Dense"}]', "'Dense'")]
)
def test_invalid_module_list_is_rejected(directory, content, message):
    (directory / "modules.json").write_text(content)
    with pytest.raises(UserError, match=message):
        wordshapes.import_vectors(directory)


def test_export_computes_embed(directory):
    model, text = wordshapes.import_vectors(directory), "The cat, the bird's DOG!"
    export_model(model, output := directory / "export", "sentence-transformers")
    ids = Tokenizer.from_file(str(output / "tokenizer.json")).encode(text).ids
    mean = load_file(output / "model.safetensors")["embedding.weight"][ids].mean(axis=0)
    assert mean / np.linalg.norm(mean) == pytest.approx(model.embed([text])[0], abs=1e-6)


@pytest.mark.slow
def test_transformer_is_distilled_without_its_unknown_words(tmp_path):
    from transformers import BertConfig, BertModel

    words = [*"abcdefghij", "猫"]
    (tmp_path / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]), encoding="utf-8"
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=16, num_hidden_layers=1, **sizes)).save_pretrained(tmp_path)
    model = wordshapes.import_vectors(tmp_path, corpus=[*words, "犬"])
    states = np.stack([wordshapes.encoder(tmp_path)([word])[0, 0] for word in words])
    assert list(model) == words
    assert model.vectors == pytest.approx((states - states.mean(0)) / states.std(0), abs=0.05)
    with pytest.raises(UserError, match="Set `corpus`"):
        wordshapes.import_vectors(tmp_path)

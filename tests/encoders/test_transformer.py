"""Compares small untrained models of each family with direct calls to transformers."""

import importlib
import json
import shutil
import string
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

from wordshapes.core.errors import UserError
from wordshapes.encoders.loading import compute_model_digest, load_encoder
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import States
from wordshapes.encoders.subwords import split_windows
from wordshapes.probes.parser import load_probe
from wordshapes.storage.files import list_files
from wordshapes.treebank.trees import Sentence

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "gpt2", "t5"]
MAX_POSITIONS = 40
WORDS = ["the", "cat", "isn't", "New York", "U.S.", "."]


def build_tokenizer(family):
    letters = string.ascii_letters + string.punctuation + "猫犬がだ"
    if family in ("bert", "distilbert"):
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", *letters]
        tokens += [f"##{letter}" for letter in letters]
        return transformers.BertTokenizer(build_vocabulary(tokens), do_lower_case=False)
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family in ("xlm-roberta", "t5"):
        scored_tokens = [(token, 0.0) for token in special_tokens] + [
            (p, -1.0) for p in ["▁", "▁the", *letters]
        ]
        return transformers.XLMRobertaTokenizer(scored_tokens)
    vocab = build_vocabulary(
        [*special_tokens, "<|endoftext|>", "Ġt", *sorted(ByteLevel.alphabet())]
    )
    tokenizer_class = (
        transformers.GPT2Tokenizer if family == "gpt2" else transformers.RobertaTokenizer
    )
    return tokenizer_class(vocab, [("Ġ", "t")])


def build_vocabulary(tokens):
    return {token: index for index, token in enumerate(tokens)}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    directories = {}
    for family in FAMILIES:
        tokenizer = build_tokenizer(family)
        sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
        if family != "t5":
            sizes["max_position_embeddings"] = MAX_POSITIONS
        config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes)
        config.intermediate_size = config.hidden_dim = config.d_ff = 16
        torch.manual_seed(0)
        directories[family] = tmp_path_factory.mktemp(family)
        transformers.AutoModel.from_config(config).save_pretrained(directories[family])
        tokenizer.save_pretrained(directories[family])
    return directories


@torch.no_grad()
def compute_reference_states(directory, ids):
    model = transformers.AutoModel.from_pretrained(directory)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states).numpy()


def compute_reference_vectors(directory, words, start_token=True):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, add_prefix_space=True)
    encoding = tokenizer(words, is_split_into_words=True)
    ids, word_ids = encoding["input_ids"], encoding.word_ids()
    if start_token and type(tokenizer) is transformers.GPT2Tokenizer:
        ids, word_ids = [tokenizer.bos_token_id, *ids], [None, *word_ids]
    states, word_indices = compute_reference_states(directory, ids), np.array(word_ids)
    return np.stack([states[:, word_indices == word].mean(1) for word in range(len(words))], 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_vectors_match_transformers(models, family):
    expected = compute_reference_vectors(models[family], WORDS)
    encoder = load_encoder(models[family], precision="float32")
    assert encoder(WORDS) == pytest.approx(expected, abs=1e-5)

    batched_states = encoder.encode([Sentence(WORDS), Sentence([*WORDS, "the", "end"])])
    assert batched_states[:, : len(WORDS)].cpu().numpy() == pytest.approx(expected, abs=1e-5)

    truncated_encoder = load_encoder(models[family], precision="float32", layers=[1])
    assert truncated_encoder(WORDS) == pytest.approx(expected[[1]], abs=1e-5)

    bfloat16_vectors = load_encoder(models[family], precision="bfloat16")(WORDS)
    assert np.linalg.norm(bfloat16_vectors - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("word", ["\u200b", "\xad", "\ufffd"])
def test_dropped_word_maps_to_unknown_token(models, word):
    vectors = load_encoder(models["bert"], precision="float32")(["a", word, "b"])
    assert vectors == pytest.approx(
        compute_reference_vectors(models["bert"], ["a", "[UNK]", "b"]), abs=1e-5
    )


@pytest.mark.parametrize(
    "family, word, expected",
    [
        ("bert", "[SEP]", "[ S ##E ##P ]"),
        ("roberta", "</s>", "Ġ < / s >"),
        ("xlm-roberta", "</s>", "▁ < ▁ / ▁ s ▁ >"),
        ("gpt2", "<|endoftext|>", "Ġ < | e n d o f t e x t | >"),
    ],
)
def test_special_token_text_is_tokenized_as_text(models, family, word, expected):
    tokens = load_encoder(models[family])._subwords.encode_word(word)
    assert build_tokenizer(family).convert_ids_to_tokens(tokens) == expected.split()


@pytest.mark.slow
def test_python_tokenizer_is_supported(models, tmp_path):
    pytest.importorskip("unidic_lite")
    for name in "config.json", "model.safetensors":
        shutil.copyfile(models["bert"] / name, tmp_path / name)
    vocab = build_tokenizer("bert").get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocab, key=vocab.get)), encoding="utf-8")
    options = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}
    options["mecab_kwargs"] = {"mecab_dic": "unidic_lite"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(options))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert not tokenizer.is_fast

    expected = compute_reference_states(tmp_path, tokenizer("猫が犬だ")["input_ids"])[:, 1:-1]
    encoder = load_encoder(tmp_path, precision="float32")
    assert encoder(["猫", "が", "犬", "だ"]) == pytest.approx(expected, abs=1e-5)
    assert encoder(["\u200b", "[SEP]"]).shape == (4, 2, 16)


@pytest.mark.parametrize("window_size", [1, 2, 7, 38])
def test_split_windows_covers_each_token_once_with_context(window_size):
    for length in range(1, 120):
        spans = list(split_windows(length, window_size))
        assert [token for _, span in spans for token in span] == list(range(length))
        for start, span in spans:
            assert 0 <= start <= max(length - window_size, 0)
            for token in span:
                assert token - start >= min(token, window_size // 4)
                assert start + window_size - 1 - token >= min(length - 1 - token, window_size // 4)


@pytest.mark.parametrize("family, window_size", [("bert", 38), ("roberta", 36), ("gpt2", 39)])
@pytest.mark.slow
def test_sentence_over_max_length_uses_windows(models, family, window_size):
    words = list(np.random.default_rng(0).choice(list("abcdefg"), 100))
    word_count = window_size if family == "bert" else window_size // 2  # a space is a token
    vectors = load_encoder(models[family], precision="float32")(words)
    assert vectors.shape == (4, 100, 16)
    first, last = (
        compute_reference_vectors(models[family], w)
        for w in (words[:word_count], words[-word_count:])
    )
    assert vectors[:, :5] == pytest.approx(first[:, :5], abs=1e-5)
    if family == "gpt2":  # Its last window starts in the middle of a word.
        tokenizer = build_tokenizer(family)
        ids = [tokenizer.bos_token_id, *tokenizer.encode(" " + " ".join(words))[-window_size:]]
        last = compute_reference_states(models[family], ids)[:, -10:].reshape(4, 5, 2, 16).mean(2)
    assert vectors[:, -5:] == pytest.approx(last[:, -5:], abs=1e-5)


def test_start_token_can_be_disabled(models):
    vectors = load_encoder(models["gpt2"], start_token=False)(WORDS)
    assert vectors == pytest.approx(
        compute_reference_vectors(models["gpt2"], WORDS, False), abs=1e-5
    )


@pytest.mark.parametrize("control", ["none", "decay"])
@pytest.mark.slow
def test_saved_probe_keeps_start_token_setting(models, run_stages, control):
    settings = {"control": control, "layers": [0], "precision": "float32"}
    encoder = {"kind": "transformer", "path": models["gpt2"], **settings}
    run_stages(encoder, {"tasks": ["distance"]}, stages=["extract", "probe"])
    with_token, without_token = (
        load_encoder(models["gpt2"], start_token=value, **settings)(WORDS)
        for value in (True, False)
    )
    assert not np.allclose(with_token, without_token)
    assert np.array_equal(load_probe("data/probes/x").encoder(WORDS), with_token)

    info = json.loads((path := Path("data/probes/x/info.json")).read_bytes())
    del info["encoder"]["start_token"], info["encoder"]["settings"]["start_token"]
    path.write_text(json.dumps(info))  # Format 1 does not require the key.
    assert np.array_equal(load_probe("data/probes/x").encoder(WORDS), without_token)


@pytest.mark.parametrize("offset, expected", [(0, "bfloat16"), (1, "float32")])
@pytest.mark.slow
def test_auto_precision_is_bfloat16_only_if_accurate(
    models, run_stages, monkeypatch, offset, expected
):
    """Layer normalization removes `offset`, but bfloat16 rounds away the values added to it."""
    monkeypatch.setenv("WORDSHAPES_DEVICE", "cpu")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    directory = shutil.copytree(models["bert"], Path("bert"))
    weights = load_file(models["bert"] / "model.safetensors")
    weights["embeddings.word_embeddings.weight"][build_tokenizer("bert").vocab["the"]] += offset
    save_file(weights, directory / "model.safetensors")
    encoder = {"kind": "transformer", "path": directory, "layers": [1]}
    run_stages(encoder, {"tasks": ["depth"]}, stages=["extract", "probe"])

    states = States.open(Path("data/states/x"))
    assert states.encoder["made_with"]["precision"] == expected
    assert load_probe("data/probes/x").encoder.precision == getattr(torch, expected)
    words = next(
        sentence.words for sentence in states.sentences("train") if "the" in sentence.words
    )
    reference = load_encoder(directory, precision="float32", layers=[1])(words)
    for encoder in load_probe("data/probes/x").encoder, load_encoder(directory, layers=[1]):
        errors = np.linalg.norm(encoder(words) - reference, axis=2) / np.linalg.norm(
            reference, axis=2
        )
        assert errors.max() < 0.02


def test_random_weights_depend_on_seed_and_not_layers(models):
    def encode_words(**settings):
        return load_encoder(models["bert"], control="random_weights", **settings)(WORDS)

    assert (encode_words(seed=5)[[1]] == encode_words(seed=5, layers=[1])).all()
    assert not np.allclose(encode_words(seed=5), encode_words(seed=6), atol=0.1)
    assert not np.allclose(
        encode_words(seed=5), compute_reference_vectors(models["bert"], WORDS), atol=0.1
    )


def test_remote_code_is_never_executed(tmp_path):
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="never runs"):
        load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_load_encoder_rejects_incomplete_directory(models, tmp_path):
    directory = shutil.copytree(models["bert"], tmp_path / "bert")
    weights = load_file(models["bert"] / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, directory / "model.safetensors")
    with pytest.raises(UserError, match="weights lack encoder.layer.1"):
        load_encoder(directory)
    (directory / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(UserError, match="does not load"):
        load_encoder(directory)
    (directory / "tokenizer.json").unlink()
    with pytest.raises(UserError, match="tokenizer's files"):
        load_encoder(directory)


@pytest.mark.parametrize(
    "encoder, probe, message",
    [
        ({"layers": [4]}, {}, "no layer 4. Choose from 0 to 3"),
        ({"layers": [1, 2]}, {"layers": [3]}, r"probes.x.layers: .*no layer 3.*\[1, 2\]"),
        ({}, {"ranks": ["full", 17]}, "probes.x.ranks: 17 .*Choose from 1 to 16"),
    ],
)
def test_invalid_layers_and_ranks_are_rejected_without_weights(
    models, run_stages, encoder, probe, message
):
    Path("bert").mkdir()
    shutil.copyfile(models["bert"] / "config.json", "bert/config.json")
    with pytest.raises(UserError, match=message):
        run_stages({"kind": "transformer", "path": "bert", **encoder}, probe)


@pytest.mark.slow
def test_outputs_are_independent_of_thread_count(models, run_stages, monkeypatch):
    def read_outputs(thread_count):
        monkeypatch.setenv("WORDSHAPES_THREADS", str(thread_count))
        run_stages({"kind": "transformer", "path": models["bert"], "layers": [0, 2]})
        return {path: path.read_bytes() for path in list_files(Path("data"))}

    assert read_outputs(1) == read_outputs(2) == read_outputs(3)
    states = States.open(Path("data/states/x"))
    words, start = states.sentences("dev")[3].words, states.starts["dev"][3]
    stored_vectors = states.mmap_layer("dev", 2)[start : start + len(words)].float().numpy()
    assert stored_vectors == pytest.approx(load_encoder(models["bert"])(words)[2], abs=0.05)


@pytest.fixture
def hub_requests(models, run_stages, monkeypatch):
    """The requests to a mock hub, from which a study downloaded its model at commit `abc`."""
    snapshot, requests = shutil.copytree(models["bert"], Path("hub/abc").absolute()), []

    def snapshot_download(model, revision, **patterns):
        requests.append((model, revision))
        return snapshot

    monkeypatch.setattr("wordshapes.downloads.hub.snapshot_download", snapshot_download)
    stages = ("download", "extract", "probe")
    downloads = {"x": {"hub": "owner/model", "revision": "v1"}}
    run_stages({"kind": "transformer", "path": "data/raw/x"}, stages=stages, downloads=downloads)
    requests.clear()
    return requests


@pytest.mark.slow
def test_moved_probe_downloads_encoder_by_hub_id_and_commit(hub_requests):
    expected = load_probe("data/probes/x").parse(WORDS).json()
    assert load_probe(shutil.move("data/probes/x", "moved")).parse(WORDS).json() == expected
    assert set(hub_requests) == {("owner/model", "abc")}


@pytest.mark.slow
def test_probe_rejects_modified_model(hub_requests):
    expected = load_probe("data/probes/x").parse(WORDS).json()
    for name in "model.safetensors", "config.json", "tokenizer.json":
        content = (file := Path("data/raw/x", name)).read_bytes()
        file.write_bytes(content[:-1] + b" ")  # The file remains loadable.
        with pytest.raises(UserError, match="trained on another model"):
            load_probe("data/probes/x").parse(WORDS)
        file.write_bytes(content)
    Path("data/raw/x/README.md").write_text("No part of the model.")
    assert load_probe("data/probes/x").parse(WORDS).json() == expected


def test_model_digest_format_is_stable(tmp_path):
    files = {"config.json": b"1", "model.safetensors": b"2", "vocab.txt": b"3"}
    for name, content in (files | {"notes.txt": b"4", "._vocab.txt": b"5"}).items():
        (tmp_path / name).write_bytes(content)
    expected = sha256(b"".join(sha256(content).digest() for content in files.values()))
    settings = EncoderSettings(kind="transformer", path=tmp_path, treebank="")
    assert compute_model_digest(settings) == expected.hexdigest()


@pytest.mark.slow
def test_encoder_seed_is_independent_of_study_seed(models, run_stages):
    def extract_bytes(study_seed, **settings):
        encoder = {"kind": "transformer", "path": models["bert"], "treebank": "x"}
        params = {"encoders": {"x": encoder | {"control": "random_weights", **settings}}}
        importlib.import_module("stages.extract").main(params | study_seed, "x")
        return Path("data/states/x/dev.bf16").read_bytes()

    run_stages({}, stages=[])
    assert extract_bytes({}) == extract_bytes({"seed": 1}) != extract_bytes({}, seed=1)


@pytest.mark.parametrize("key", ["seed", "digest"])
@pytest.mark.slow
def test_transfer_requires_same_model(models, run_stages, key):
    shutil.copytree(models["bert"], "bert")
    encoder = {"kind": "transformer", "path": "bert", "control": "random_weights", "layers": [1]}
    run_stages(encoder, stages=["extract", "probe"])
    Path("bert/added_tokens.json").write_text("{}")
    with pytest.raises(UserError, match=f"with `{key}: .*the same model"):
        transfers = {"x": {"probe": "x", "encoder": "x"}}
        other_encoder = encoder | {"seed": int(key == "seed")}
        run_stages(other_encoder, stages=["extract", "transfer"], transfers=transfers)


@pytest.mark.slow
def test_transfer_requires_same_start_token(models, run_stages):
    encoder = {"kind": "transformer", "path": models["gpt2"], "layers": [1]}
    run_stages(encoder, {"tasks": ["depth"]}, stages=["extract", "probe"])
    transfers, other_encoder = (
        {"x": {"probe": "x", "encoder": "x"}},
        encoder | {"start_token": False},
    )
    with pytest.raises(UserError, match="with `start_token: True`"):
        run_stages(other_encoder, stages=["extract", "transfer"], transfers=transfers)


def test_check_probes_skips_torch_without_explicit_layers_or_ranks(run_stages):
    encoder = {"kind": "transformer", "path": "absent", "treebank": "x"}
    probes = {"a": {"encoder": "x", "layers": "all", "ranks": ["full"]}}
    probes["b"] = {"encoder": "other", "ranks": [8]}
    run_stages(encoder, stages=[], probes=probes)
    code = f"""import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from stages.check_probes import main
main({{"encoders": {{"x": {encoder}}}}}, "x")
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert Path("data/states/x/.checked").is_file()

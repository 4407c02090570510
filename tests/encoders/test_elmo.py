import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from wordshapes.core.errors import UserError
from wordshapes.encoders.loading import load_encoder
from wordshapes.encoders.states import States
from wordshapes.probes.parser import load_probe
from wordshapes.storage.files import read_json
from wordshapes.treebank.trees import Sentence

FILTERS = [[1, 4], [2, 4], [5, 8]]


@pytest.fixture(scope="module")
def elmo_directory(tmp_path_factory):
    """A small ELMo with random weights, in the official file layout and naming scheme."""
    directory = tmp_path_factory.mktemp("elmo")
    embedding_dim, feature_count, cell_dim, output_dim = 4, 16, 12, 8
    lstm = {
        "dim": cell_dim,
        "projection_dim": output_dim,
        "n_layers": 2,
        "use_skip_connections": True,
    }
    cnn = {"embedding": {"dim": embedding_dim}, "filters": FILTERS, "n_highway": 1}
    options = {
        "lstm": lstm | {"cell_clip": 3, "proj_clip": 3},
        "char_cnn": cnn | {"activation": "relu", "max_characters_per_token": 50},
    }
    shapes = {"char_embed": (261, embedding_dim)}
    shapes |= {"CNN_proj/W_proj": (feature_count, output_dim), "CNN_proj/b_proj": (output_dim,)}
    for index, (width, filter_count) in enumerate(FILTERS):
        shapes[f"CNN/W_cnn_{index}"] = (1, width, embedding_dim, filter_count)
        shapes[f"CNN/b_cnn_{index}"] = (filter_count,)
    for gate in "carry", "transform":
        shapes[f"CNN_high_0/W_{gate}"] = (feature_count, feature_count)
        shapes[f"CNN_high_0/b_{gate}"] = (feature_count,)
    for direction, layer in np.ndindex(2, 2):
        name = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        shapes[f"{name}/W_0"], shapes[f"{name}/B"] = (2 * output_dim, 4 * cell_dim), (4 * cell_dim,)
        shapes[f"{name}/W_P_0"] = (cell_dim, output_dim)

    (directory / "elmo_tiny_options.json").write_text(json.dumps(options))
    rng = np.random.default_rng(0)
    with h5py.File(directory / "elmo_tiny_weights.hdf5", "w") as file:
        for name, shape in shapes.items():
            file[name] = rng.normal(0, 0.4, shape).astype(np.float32)
    return directory


@pytest.mark.parametrize("name", ["allennlp", "bilm-tf"])
@pytest.mark.slow
def test_layers_match_reference_implementation(public_data, name):
    directory = public_data / "elmo-fixture" / name
    encoder = load_encoder(directory, precision="float32")
    (sentences_path,) = directory.glob("*sentences.json")
    for row, sentences in enumerate(read_json(sentences_path)):
        state = {}  # The reference starts from a zero state, and carries it between sentences.
        with h5py.File(directory / f"lm_embeddings_{row}.hdf5") as file:
            for index, sentence in enumerate(sentences):
                layers, state = encoder.run_layers([sentence.split()], state)
                expected = np.hstack(file[str(index)][...])
                assert layers[2].cpu().numpy() == pytest.approx(expected, abs=1e-5)


def test_word_embeddings_match_reference_implementation(public_data):
    directory = public_data / "elmo-fixture/allennlp"
    words = (directory / "vocab_test.txt").read_text(encoding="utf-8").split()
    indices = [index for index, word in enumerate(words) if word not in ("<S>", "</S>")]
    vectors = load_encoder(directory, precision="float32").embed_words(words).cpu().numpy()
    with h5py.File(directory / "elmo_token_embeddings.hdf5") as file:
        assert vectors[indices] == pytest.approx(file["embedding"][indices], abs=1e-5)


def test_word_is_truncated_after_48_bytes(elmo_directory):
    stem = "é" * 23 + "a"
    words = [stem + "b", stem + "bXYZ", stem + "Q"]
    expected, truncated_encoder, other_encoder = load_encoder(
        elmo_directory, precision="float32"
    ).embed_words(words)
    assert torch.allclose(expected, truncated_encoder, atol=1e-6)
    assert not torch.allclose(expected, other_encoder, atol=1e-4)


def test_vectors_are_independent_of_batch(elmo_directory):
    encoder = load_encoder(elmo_directory, precision="float32")
    sentences = [["One"], ["A", "much", "longer", "w" * 60, "here"], ["Two", "words"]]
    batched_states = encoder.encode([Sentence(words) for words in sentences]).cpu().numpy()
    assert batched_states == pytest.approx(
        np.hstack([encoder(words) for words in sentences]), abs=1e-5
    )
    assert (batched_states[0, :, :8] == batched_states[0, :, 8:]).all()
    zero_state_layers, _ = encoder.run_layers(sentences, {})
    assert not np.allclose(batched_states[1], zero_state_layers[1].cpu(), atol=1e-3)


@pytest.mark.slow
def test_extracted_states_are_independent_of_sentence_order(elmo_directory, run_stages):
    sentences = Path("trees.conllu").read_text(encoding="utf-8").strip().split("\n\n")

    def extract_vectors(step):
        Path("ud").mkdir(exist_ok=True)
        for offset, split in enumerate(["train", "dev", "test"]):
            text = "\n\n".join(sentences[offset::3][::step])
            Path(f"ud/{split}.conllu").write_text(text, encoding="utf-8")
        run_stages({"kind": "elmo", "path": elmo_directory}, treebanks={"x": {"path": "ud"}})
        states = States.open(Path("data/states/x"))
        pairs = zip(states.sentences("test"), states.starts["test"], strict=True)
        return {
            s.id: states.mmap_layer("test", 2)[start : start + len(s.words)].tolist()
            for s, start in pairs
        }

    assert extract_vectors(1) == extract_vectors(-1)
    details = read_json(Path("data/scores/probes/x/details.json"))
    assert [(c["layer"], c["rank"]) for c in details["grid"]] == [(0, 16), (1, 16), (2, 16)]
    assert load_probe("data/probes/x").parse("A new sentence.").heads.count(0) == 1


def test_load_encoder_rejects_missing_or_mismatched_files(elmo_directory, tmp_path):
    options = read_json(elmo_directory / "elmo_tiny_options.json")
    options["char_cnn"]["n_highway"] = 2
    (tmp_path / "options.json").write_text(json.dumps(options))
    with pytest.raises(UserError, match=r"one ELMo file named \*weights.hdf5"):
        load_encoder(tmp_path)
    weights = (elmo_directory / "elmo_tiny_weights.hdf5").read_bytes()
    (tmp_path / "weights.hdf5").write_bytes(weights[:2000])
    with pytest.raises(UserError, match="cannot be opened as HDF5"):
        load_encoder(tmp_path)
    (tmp_path / "weights.hdf5").write_bytes(weights)
    with pytest.raises(UserError, match="options do not match the weights"):
        load_encoder(tmp_path)

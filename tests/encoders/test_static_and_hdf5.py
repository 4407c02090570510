"""The `static` and `hdf5` kinds, the control encoders, and the similarity benchmarks."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from wordshapes.core.errors import UserError
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.encoders.loading import load_encoder
from wordshapes.encoders.states import States
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.probes.parser import load_probe
from wordshapes.storage.code_digest import find_reachable_modules
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel
from wordshapes.treebank.reader import read_trees
from wordshapes.treebank.trees import Sentence

WORDS = ["the", "cat", "sat", "down"]
TABLE = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
HDF5_SETTINGS = {"kind": "hdf5", "path": "vectors.hdf5"}
KINDS = {"transformer", "elmo", "static", "hdf5"}


def save_model(directory, shape="vectors", tokenize=None, **tensors):
    info = {"shape": shape, "words": WORDS, "tokenize": tokenize}
    SavedModel(info, tensors or {"vectors": TABLE}).write(directory)
    return directory


def write_hdf5(mutate=lambda arrays: None, scale=1.0):
    rng = np.random.default_rng(0)
    lengths = [len(sentence.words) for sentence in read_trees(Path("trees.conllu"))]
    arrays = {str(n): rng.normal(0, scale, (2, length, 5)) for n, length in enumerate(lengths)}
    mutate(arrays)
    with h5py.File("vectors.hdf5", "w") as file:
        file.update(arrays | {"sentence_to_index": "{}"})
    return arrays


def test_static_encoder_normalizes_words_like_its_corpus(tmp_path):
    def encode_words(**tokenize):
        settings = TokenizeSettings(**tokenize).model_dump(mode="json")
        return load_encoder(save_model(tmp_path, tokenize=settings))(["The", "cat", "purred"])[0]

    assert (encode_words(lowercase=True) == [TABLE[0], TABLE[1], np.zeros(6)]).all()
    assert not encode_words(lowercase=False)[0].any()


def test_static_encoder_concatenates_box_corners(tmp_path):
    encoder = load_encoder(save_model(tmp_path, "boxes", lower=TABLE, upper=TABLE + 1))
    assert (encoder(["cat"])[0, 0] == [*TABLE[1], *TABLE[1] + 1]).all()
    with pytest.raises(UserError, match="list of words"):
        encoder("the cat")


def test_decay_control_matches_manual_weights(tmp_path):
    encoder = load_encoder(save_model(tmp_path), control="decay")
    weights = np.array([[2, 0.5, 0.25], [0.5, 2, 0.5], [0.25, 0.5, 2]])
    expected = weights @ TABLE[:3] / weights.sum(1, keepdims=True)
    padded_states = encoder.encode([Sentence(WORDS[:3]), Sentence(WORDS * 2)])
    assert padded_states[0, :3].cpu().numpy() == pytest.approx(expected, abs=1e-6)


def test_random_lstm_uses_seed_and_ignores_padding(tmp_path):
    encoder = load_encoder(save_model(tmp_path), control="random_lstm", seed=3)
    torch.manual_seed(3)
    expected, _ = torch.nn.LSTM(6, 3, bidirectional=True)(torch.from_numpy(TABLE[:3]))
    padded_states = encoder.encode([Sentence(WORDS[:3]), Sentence(WORDS * 2)])
    assert torch.allclose(padded_states[0, :3].cpu(), expected, atol=1e-6)


@pytest.mark.parametrize("scale", [1.0, 1e6])
@pytest.mark.slow
def test_hdf5_vectors_stay_aligned_with_sentences_after_splitting(run_stages, scale):
    arrays = write_hdf5(scale=scale)
    run_stages(HDF5_SETTINGS)
    states = States.open(Path("data/states/x"))
    split_files = {f"{s}.{suffix}" for s in ("train", "dev", "test") for suffix in ("json", "bf16")}
    names = {file.name for file in states.directory.iterdir()}
    assert names - {".checked"} == {"states.json", *split_files}
    for split, starts in states.starts.items():
        for sentence, start in zip(states.sentences(split), starts, strict=True):
            stored_vectors = (
                states.mmap_layer(split, 1)[start : start + len(sentence.words)].float().numpy()
            )
            assert stored_vectors == pytest.approx(arrays[str(sentence.number)][1], rel=2**-8)
    with pytest.raises(UserError, match="cannot encode new text"):
        load_probe("data/probes/x").parse("New text.")


@pytest.mark.parametrize(
    "mutate, message",
    [
        (lambda a: a.pop("74"), r"dataset 74 \(sentence dev-075\): it is missing"),
        (lambda a: a.update({"75": a["0"]}), "has 76 sentences.*after 75, with sentence dev-075"),
        (lambda a: a.update({"1": a["1"][:, 1:]}), r"dev-002\).*is \(2, 7, 5\), not \(2, 8, 5\)"),
        (lambda a: a["9"].fill(np.nan), "NaN or infinity for sentence dev-010"),
        (lambda a: a.clear(), "must have a dataset named 0"),
    ],
)
def test_extraction_rejects_mismatched_hdf5_file(run_stages, mutate, message):
    write_hdf5(mutate)
    with pytest.raises(UserError, match=message):
        run_stages(HDF5_SETTINGS)
    assert not list(Path("data").glob("states/*/[!.]*"))


def test_extraction_rejects_insufficient_disk_space(run_stages, monkeypatch):
    write_hdf5()
    disk_usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk_usage)
    with pytest.raises(UserError, match="GB of disk.* List fewer `layers`"):
        run_stages(HDF5_SETTINGS)


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_extract_stage_imports_only_its_encoder_kind(kind):
    stage = Path(__file__).parents[2] / "stages/extract.py"
    modules = {
        file.stem for file in find_reachable_modules(stage, kind) if "encoders" in file.parts
    }
    assert modules & {*KINDS, "word_vectors"} == {kind}


def test_probe_stage_explains_out_of_memory(run_stages, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError

    write_hdf5()
    monkeypatch.setattr("wordshapes.probes.sweep.build_chunks", raise_out_of_memory)
    with pytest.raises(UserError, match="out of memory. Lower `train_sentences`"):
        run_stages(HDF5_SETTINGS)


def test_similarity_scores_match_scipy_on_vocabulary_words(run_stages):
    pairs = [["the", "cat"], ["cat", "sat"], ["the", "down"], ["sat", "down"], ["cat", "dog"]]
    ratings = [1.0, 4.0, 2.0, 3.0, 9.0]
    Benchmark("similarity", pairs, ratings, in_mean=True).write(Path("data/benchmarks/b.json"))

    def evaluate_encoder(encoder):
        run_stages(encoder, stages=["evaluate_encoder"], benchmarks={"b": {}})
        return read_json(Path("data/scores/encoders/x/metrics.json"))

    unit_vectors = dict(
        zip(WORDS, TABLE / np.linalg.norm(TABLE, axis=1, keepdims=True), strict=True)
    )
    rho = round(
        spearmanr(ratings[:4], [unit_vectors[a] @ unit_vectors[b] for a, b in pairs[:4]]).statistic,
        4,
    )
    expected = {"b": rho, "spearman": rho, "coverage": 0.8, "layer": 0}
    assert evaluate_encoder({"kind": "static", "path": save_model(Path())}) == expected
    assert evaluate_encoder(HDF5_SETTINGS) == {"spearman": None, "coverage": None, "layer": None}

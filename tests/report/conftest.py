"""Scores of synthetic models and probes, with words that need escaping in HTML, CSV and LaTeX."""

import os
import subprocess
from pathlib import Path
from string import ascii_lowercase

import h5py
import numpy as np
import pytest
import yaml

from benchmarks.timing import build_stage_command
from wordshapes.embeddings.loading import restore_model
from wordshapes.encoders.extraction import extract_states
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.encoder_scoring import score_word_vectors
from wordshapes.evaluation.model_scoring import score_model
from wordshapes.evaluation.neighbor_index import NEIGHBORS_FILE, build_neighbor_index
from wordshapes.evaluation.score_files import ModelScores
from wordshapes.probes.baselines import score_baselines
from wordshapes.probes.evaluation import evaluate_probe
from wordshapes.probes.groups import build_gold_groups
from wordshapes.probes.registry import load_task_classes
from wordshapes.probes.scoring import Parses, decode_predictions, score_sentences, summarize_scores
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.storage.files import write_files, write_json
from wordshapes.storage.serialization import SavedModel, get_provenance
from wordshapes.study.validation import SECTIONS
from wordshapes.treebank.trees import Sentence, compute_tree_metrics

TASKS = [load_task_classes()[name]() for name in ("distance", "depth")]
SPECIAL_WORDS = ["<script>alert(1)</script>", "=1+1", "$x_1$", "京都", "50%&#"]
WORDS = SPECIAL_WORDS + [f"word{number}" for number in range(55)]
JAPANESE_WORDS = ["金閣寺", "は", "足利", "義満", "が", "建て", "た", "寺", "で", "ある"]
JAPANESE_WORDS += ["<b>x</b>"]
TRUE_VECTORS = np.random.default_rng(99).normal(size=(len(WORDS), 6))
TRUE_VECTORS /= np.linalg.norm(TRUE_VECTORS, axis=1, keepdims=True)


def build_similarity_set(seed, unknown_count=0, **settings):
    rows = np.random.default_rng(seed).integers(len(WORDS), size=(150, 2))
    rows[:5, 0] = range(5)
    cosines = (TRUE_VECTORS[rows[:, 0]] * TRUE_VECTORS[rows[:, 1]]).sum(1)
    ratings = cosines.round(1).tolist() + [0.0] * unknown_count
    pairs = [[WORDS[a], WORDS[b]] for a, b in rows] + [["no", "such"]] * unknown_count
    return Benchmark("similarity", pairs, ratings, **settings)


BENCHMARKS = {
    "tuned": build_similarity_set(1, in_mean=True, tuned_on=True),
    "plain": build_similarity_set(2, unknown_count=50, in_mean=True),
    "sparse": build_similarity_set(3, unknown_count=1350),
    "foreign": Benchmark("similarity", [["no", "such"]] * 9, list(range(9))),
    "analogy": Benchmark(
        "analogy", [WORDS[i : i + 4] for i in range(40)], sections=SPECIAL_WORDS[:2] * 20
    ),
    "sets": Benchmark(
        "sets", [[f"word{i} & word0", "word30"] for i in range(1, 9)], sections=["&"] * 8
    ),
}


class SyntheticStudy:
    """A directory with a params.yaml, and the scores that are the inputs of the `report` stage."""

    build_similarity_set = staticmethod(build_similarity_set)

    def __init__(self, root):
        self.root = Path(root)
        self.params = {"seed": 0} | {section: {} for section in SECTIONS}
        self.root.mkdir(exist_ok=True)
        write_files(self.root, {"dvc.yaml": b"", "vendor/wordshapes-0.whl": b""})
        self.write_params()

    def write_params(self):
        (self.root / "params.yaml").write_text(yaml.safe_dump(self.params, sort_keys=False))

    def build_model(
        self,
        noise_sd,
        seed=0,
        shape="vectors",
        vocabulary_size=60,
        is_trained=True,
        resample_count=0,
    ):
        rng = np.random.default_rng(seed)
        vectors = TRUE_VECTORS + noise_sd * rng.normal(size=TRUE_VECTORS.shape)
        vectors = vectors[:vocabulary_size].astype(np.float32)
        tensors = {"vectors": vectors, "lower": vectors - 1, "upper": vectors + 1}
        if is_trained:
            tensors["counts"] = 600 // np.arange(1, vocabulary_size + 1)
        info = {
            "shape": shape,
            "kind": "synthetic",
            "words": WORDS[:vocabulary_size],
            "settings": {"noise": noise_sd} | ({"corpus": "text"} if is_trained else {}),
            "tokenize": None,
            "made_with": get_provenance("cpu", "float32"),
            "loss": [3.0, 2.5, 2.25] if is_trained else [],
            "intersection_temperature": 0.1,
            "volume_sharpness": 1.0,
        }
        if shape == "subwords":
            info |= {"lengths": [1, 1], "ngrams": list(ascii_lowercase)}
            tensors["ngrams"] = rng.normal(size=(26, 6)).astype(np.float32)
        for number in range(resample_count):  # Resample n lacks the first n words.
            resample = self.build_model(noise_sd, 100 + number, shape, vocabulary_size).saved
            info.setdefault("resamples", []).append({"words": WORDS[number:vocabulary_size]})
            truncated_items = {
                name: tensor if name == "ngrams" else tensor[number:]
                for name, tensor in resample.tensors.items()
            }
            tensors |= {
                f"resample{number}.{key}": tensor for key, tensor in truncated_items.items()
            }
        return restore_model(SavedModel(info, tensors))

    def add_model(
        self,
        name,
        noise_sd,
        seed=0,
        shape="vectors",
        vocabulary_size=60,
        section="models",
        benchmarks=BENCHMARKS,
        resample_count=0,
    ):
        model = self.build_model(
            noise_sd, seed, shape, vocabulary_size, section == "models", resample_count
        )
        scores = score_model(model, benchmarks, [model] * 3 if section == "models" else [])
        directory = self.root / "data/scores/models" / name
        scores.write(directory)
        write_json(directory / NEIGHBORS_FILE, build_neighbor_index(model))
        self.params[section][name] = {"noise": noise_sd}
        self.params["benchmarks"] = {key: {"path": f"data/{key}.tsv"} for key in benchmarks}
        if "sets" in benchmarks:
            self.params["benchmarks"]["sets"] = {"path": "data/samples/set-queries.tsv"}
        self.write_params()
        return scores

    def add_encoder(self, name):
        metrics, items = score_word_vectors(WORDS, TRUE_VECTORS + 0.1, BENCHMARKS)
        details = {
            "layer": 1,
            "fold_layers": [1, 1],
            "layers": [0, 1],
            "settings": {"kind": "transformer", "control": "none"},
            "by_layer": {"spearman": [0.1, metrics["spearman"]]},
            "benchmarks": {
                key: {"covered": len(covered_items["ids"]), "total": len(BENCHMARKS[key].rows)}
                for key, covered_items in items.items()
            },
        }
        ModelScores(metrics, items, details).write(self.root / "data/scores/encoders" / name)
        self.params["encoders"][name] = {}
        self.write_params()

    def add_probe(self, name, noise_sd, section="probes", treebank_seed=0, punctuation="upos"):
        """Add predictions with Gaussian error. Its SD is `noise_sd` at the best layer and rank."""
        rng = np.random.default_rng(treebank_seed)
        sentences = []
        for number, length in enumerate(rng.integers(6, 10, size=40)):
            heads = [0, *(int(rng.integers(index) + 1) for index in range(1, length))]
            words = WORDS[number : number + length]
            sentences.append(Sentence(words, heads, upos=["X"] * length, id=f"s{number}"))
        groups = build_gold_groups(sentences, [0] * len(sentences), "upos")

        def iter_parses(error_sd):
            for gold in groups:
                errors = error_sd * rng.normal(size=gold.distances.shape)
                distances = abs(gold.distances + errors + errors.swapaxes(1, 2))
                predictions = {"distance": distances, "depth": abs(gold.depths + errors[:, 0])}
                yield Parses(gold, decode_predictions(TASKS, predictions, gold.punctuation))

        cells = {
            (layer, rank): list(iter_parses(noise_sd * (1 + abs(layer - 2)) * 8 / rank))
            for layer in range(4)
            for rank in (2, 8)
        }
        scores = {
            cell: summarize_scores(TASKS, score_sentences(TASKS, parses))
            for cell, parses in cells.items()
        }
        heads = {
            index: tree.tolist()
            for group in cells[2, 8]
            for index, tree in zip(group.gold.indices, group.parts["structural_heads"], strict=True)
        }
        baselines = score_baselines(TASKS, groups, sentences)
        distances, depths = compute_tree_metrics(np.array([sentences[0].heads]))
        categories = [{"label": "=1+1", "right": [1, 2] * 10, "out_of": [2] * 20}]
        records = {
            "metrics": scores[2, 8] | {"layer": 2},
            "items": {
                "ids": [sentence.id for sentence in sentences],
                "words": [sentence.words for sentence in sentences],
                "gold_heads": [sentence.heads for sentence in sentences],
                "heads": [heads[index] for index in range(len(sentences))],
                "probe": score_sentences(TASKS, cells[2, 8]),
                "cells": [score_sentences(TASKS, parses) for parses in cells.values()],
                "left_to_right": baselines["left to right"],
                "baselines": baselines,
            },
            "details": {
                "grid": [
                    {"layer": layer, "rank": rank, "dev": metrics, "test": metrics}
                    for (layer, rank), metrics in scores.items()
                ],
                "chosen": {task.name: {"layer": 2, "rank": 8} for task in TASKS},
                "model_layers": 3 + treebank_seed,
                "left_to_right": summarize_scores(TASKS, baselines["left to right"]),
                "baselines": {name: summarize_scores(TASKS, baselines[name]) for name in baselines},
                "sentences": {"train": 300, "dev": 40, "test": 40},
                "hub": {"id": "maker/model", "revision": "0123456789abcdef" * 2},
                "breakdowns": {
                    "uuas": {
                        "relation": categories,
                        "edge length": [categories[0] | {"label": "1"}],
                    }
                },
                "examples": [
                    {
                        "id": "s0",
                        "words": sentences[0].words,
                        "punctuation": [False] * len(heads[0]),
                        "gold_heads": sentences[0].heads,
                        "heads": heads[0],
                        "gold_distances": distances[0].astype(int).tolist(),
                        "distances": distances[0].tolist(),
                        "gold_depths": depths[0].astype(int).tolist(),
                        "depths": depths[0].tolist(),
                    }
                ],
                "settings": {"punctuation": punctuation},
                "encoder": {"treebank": "sample"},
                "made_with": get_provenance("cpu", "float32"),
            },
        }
        for stem, record in records.items():
            write_json(self.root / "data/scores" / section / name / f"{stem}.json", record)
        self.params[section][name] = {"noise": noise_sd}
        self.params["treebanks"] = {"sample": {"path": "data/samples/treebank"}}
        self.write_params()
        return records

    def add_trained_probe(self, name, **settings):
        """Train and score all tasks with `settings`, on a synthetic Japanese treebank."""
        rng, directory = np.random.default_rng(0), self.root / "data/synthetic" / name
        directory.mkdir(parents=True)
        treebank = {split: [] for split in ("train", "dev", "test")}
        for split, sentences in treebank.items():
            with h5py.File(directory / f"{split}.hdf5", "w") as file:
                for number in range(40):
                    length = (40, 5, 12)[min(number, 1 + number % 2)]
                    heads = [0, *(int(rng.integers(index) + 1) for index in range(1, length))]
                    rows = rng.integers(len(JAPANESE_WORDS), size=length)
                    tags = [("NOUN", "VERB")[row % 2] for row in rows]
                    relations = ["root", *(("nsubj", "advmod")[row % 2] for row in rows[1:])]
                    words = [JAPANESE_WORDS[row] for row in rows]
                    location = {"id": f"{split}-{number}", "source": split, "number": number}
                    sentences.append(Sentence(words, heads, relations, tags, **location))
                    errors = rng.normal(size=(2, length, 6))
                    file[str(number)] = np.stack([errors[0], TRUE_VECTORS[rows] + errors[1] / 5])
        encoder = EncoderSettings(kind="hdf5", path=directory, treebank="japanese")
        (directory / "states").mkdir()
        states = extract_states(encoder, treebank, directory / "states")
        train_probes(
            states, ProbeSettings(encoder="", epochs=2, **settings), 0, directory / "probe"
        )
        scores = self.root / "data/scores/probes" / name
        evaluate_probe(SavedModel.read(directory / "probe"), states, "upos", scores)
        self.params["probes"][name] = settings
        self.write_params()

    def add_contrast(self, name, discovery_count=32):
        words, counts = WORDS[:40], [[20 + 7 * row, 300 - row] for row in range(40)]
        z = np.linspace(12, -2, 40).round(2).tolist()
        q = np.geomspace(1e-7, 0.04, discovery_count).tolist()
        q += np.linspace(0.06, 1, 40 - discovery_count).tolist()
        effect = np.linspace(0.6, 0.1, 40).round(3).tolist()
        items = {"word": words, "z": z, "q": q, "effect": effect, "counts": counts}
        examples = {
            "near": [WORDS[:5], JAPANESE_WORDS[:5]],
            "lines": [[f"a [b] {WORDS[0]}"], ["金閣寺 は " * 9]],
        }
        top = [{key: column[row] for key, column in items.items()} | examples for row in range(30)]
        groups = [{"label": label, "documents": 50} for label in ("1790..1912", "令和")]
        records = {
            "metrics": {"words_tested": 40, "words_different": sum(value <= 0.05 for value in q)},
            "items": items,
            "details": {"settings": {"rate": 0.05}, "groups": groups, "top": top},
        }
        for stem, record in records.items():
            write_json(self.root / "data/scores/contrasts" / name / f"{stem}.json", record)
        self.params["contrasts"][name] = {}
        self.write_params()

    def run_report(self, **environment):
        """Run the stage with the variables `environment`. Return its files' contents by path."""
        paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment
        command = build_stage_command("report")
        process = subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, text=True
        )
        assert (process.returncode, process.stderr) == (0, "")
        paths = (p for name in ("plots", "report") for p in (self.root / name).rglob("*"))
        return {p.relative_to(self.root).as_posix(): p.read_bytes() for p in paths if p.is_file()}


@pytest.fixture(scope="session")
def full_study(tmp_path_factory):
    """A study with every kind of entry, a rank sweep and Japanese text."""
    study = SyntheticStudy(tmp_path_factory.mktemp("full"))
    study.add_model("points", 0.2, resample_count=3)
    study.add_model("boxes", 0.2, shape="boxes")
    study.add_model("imported", 0.4, shape="boxes", vocabulary_size=50, section="imports")
    study.add_encoder("bert")
    study.add_probe("bert", 0.3)
    study.add_probe("bert", 0.5, section="transfers", treebank_seed=1, punctuation="xpos")
    study.add_trained_probe("labelled", ranks=[2, 4], control_tasks=True)
    study.add_contrast("eras")
    study.add_contrast("null", discovery_count=0)
    study.params["corpora"]["text"] = {"path": "a.txt", "tokenize": {"tokenizer": "japanese"}}
    study.params["downloads"]["text"] = {"url": "https://example.org/" + "a_b%20" * 30}
    study.write_params()
    return study


@pytest.fixture(scope="session")
def report_files(full_study):
    return full_study.run_report()


@pytest.fixture(scope="session")
def page_html(report_files):
    return report_files["report/index.html"].decode()


@pytest.fixture
def study(tmp_path, monkeypatch):
    """An empty study, which is the working directory and a DVC repository without git."""
    study = SyntheticStudy(tmp_path / "study")
    write_files(study.root, {".dvc/config": b"[core]\nno_scm = True\n"})
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site-cache"))
    monkeypatch.chdir(study.root)
    return study

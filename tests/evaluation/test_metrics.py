from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from safetensors.numpy import save
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from wordshapes.embeddings.exporting import export_model
from wordshapes.embeddings.loading import restore_model
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.encoder_scoring import list_similarity_words, score_word_vectors
from wordshapes.evaluation.metric import predict_items
from wordshapes.evaluation.metrics import analogy
from wordshapes.evaluation.metrics.hypernymy import compute_average_precision
from wordshapes.evaluation.metrics.similarity import correlate_ranks
from wordshapes.evaluation.model_scoring import read_snapshots, score_model
from wordshapes.evaluation.reader import read_benchmark
from wordshapes.evaluation.settings import BenchmarkSettings
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel

INFO = {"kind": "test", "settings": {}, "tokenize": {}, "made_with": {}, "loss": [2.0, 1.0]}
WORDS = [f"w{number}" for number in range(60)]


def build_vectors(words, table, **tensors):
    info = {**INFO, "shape": "vectors", "words": list(words)}
    return restore_model(SavedModel(info, {"vectors": np.float32(table), **tensors}))


def build_random_model(shape, words=WORDS, dim=6):
    lower, sides = np.random.default_rng(0).normal(size=(2, len(words), dim)).astype(np.float32)
    counts = np.geomspace(5000, 5, len(words)).astype(np.int64)
    if shape == "vectors":
        return build_vectors(words, lower, counts=counts)
    info = {**INFO, "shape": shape, "words": words}
    info |= {"intersection_temperature": 0.5, "volume_sharpness": 1.0}
    return restore_model(
        SavedModel(info, {"lower": lower, "upper": lower + sides + 2, "counts": counts})
    )


def build_random_pairs(size, seed=0, kind="similarity", in_mean=True):
    rng = np.random.default_rng(seed)
    rows = [rng.choice(WORDS, 2, replace=False).tolist() for _ in range(size)]
    return Benchmark(kind, rows, rng.integers(10, size=size).tolist(), in_mean=in_mean)


def approx_spearman(benchmark, score_pair):
    expected = spearmanr(benchmark.ratings, [score_pair(*row) for row in benchmark.rows]).statistic
    return pytest.approx(expected, abs=1e-4)


def test_rank_correlation_matches_scipy_with_ties():
    rng = np.random.default_rng(0)
    for size in range(8, 60):
        a, b = rng.integers(5, size=(2, size))
        assert correlate_ranks(a, b) == pytest.approx(spearmanr(a, b).statistic)


@pytest.fixture(scope="module")
def scored_vectors(gensim_data):
    """Vectors with partial coverage and accuracy, and their scores on gensim's benchmark files."""
    files = {"ws353": "wordsim353.tsv", "analogies": "questions-words.txt"}
    benchmarks = {
        name: read_benchmark(BenchmarkSettings(kind=kind, path=gensim_data / file))
        for (name, file), kind in zip(files.items(), ["similarity", "analogy"], strict=True)
    }
    rng = np.random.default_rng(0)
    words = sorted(
        {word.lower() for name in benchmarks for row in benchmarks[name].rows for word in row}
    )
    table = {word: rng.normal(size=20) for word in words}
    offset = rng.normal(size=20)
    for a, b, *_ in benchmarks["analogies"].rows[::7]:
        table[b.lower()] = table[a.lower()] + offset + rng.normal(size=20)
    vocabulary = [word for word in words if rng.random() < 0.7]
    model = build_vectors(vocabulary, [table[word] for word in vocabulary])
    return model, score_model(model, benchmarks)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove"])
def test_similarity_matches_gensim_on_export(scored_vectors, tmp_path, format, call_with_gensim):
    def score_export(path, format, a, b):
        from gensim.models import KeyedVectors
        from gensim.test.utils import datapath

        keyed_vectors = KeyedVectors.load_word2vec_format(
            path, binary=format.endswith("binary"), no_header=format == "glove"
        )
        _, rho, unknown_percent = keyed_vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))
        return keyed_vectors.similarity(a, b), rho.statistic, unknown_percent

    model, (metrics, _, _) = scored_vectors
    export_model(model, path := tmp_path / "export", format)
    a, b = model.words[:2]
    similarity, rho, unknown_percent = call_with_gensim(score_export, str(path), format, a, b)
    assert model.similarity(a, b) == pytest.approx(similarity, abs=1e-6)
    assert metrics["ws353"] == round(rho, 4)
    assert metrics["coverage"] == round(1 - unknown_percent / 100, 4)


@pytest.mark.slow
def test_analogy_accuracy_matches_gensim(scored_vectors, tmp_path, call_with_gensim):
    def score_export(path):
        from gensim.models import KeyedVectors
        from gensim.test.utils import datapath

        keyed_vectors = KeyedVectors.load_word2vec_format(path)
        return keyed_vectors.evaluate_word_analogies(datapath("questions-words.txt"))

    model, (metrics, _, details) = scored_vectors
    export_model(model, path := tmp_path / "export", "word2vec")
    accuracy, sections = call_with_gensim(score_export, str(path))
    assert 0.1 < metrics["analogies"] == round(accuracy, 4) < 0.9
    for section in sections[:-1]:
        covered_count = len(section["correct"]) + len(section["incorrect"])
        actual = details["benchmarks"]["analogies"]["sections"][section["section"]]
        assert actual["covered"] == covered_count
        assert actual["score"] == round(len(section["correct"]) / covered_count, 4)


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
def test_batched_analogies_match_most_similar(shape, monkeypatch):
    monkeypatch.setattr(analogy, "MAX_BATCH_COSINES", 10 * len(WORDS))
    model, rng = build_random_model(shape), np.random.default_rng(0)
    rows = [rng.choice(WORDS, 4, replace=False).tolist() for _ in range(40)]
    items = predict_items(model, Benchmark("analogy", rows, sections=["all"] * 40))
    expected = [model.most_similar(f"{b} - {a} + {c}", 1)[0][0] for a, b, c, _ in rows]
    assert items["predicted"] == expected


@pytest.mark.slow
def test_scores_are_independent_of_thread_count():
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(3001)]
    model = build_vectors(words, rng.normal(size=128) + 1e-3 * rng.normal(size=(len(words), 128)))
    rows = rng.choice(words, (300, 4)).tolist()
    scores = []
    for thread_count in 1, 3:
        with threadpool_limits(thread_count):
            scores.append(
                score_model(model, {"a": Benchmark("analogy", rows, sections=["a"] * 300)})
            )
    assert scores[0] == scores[1]


def test_reciprocal_ranks_match_manual_calculation():
    angles = np.radians([0, 10, 20, 30, 30, 90])
    model = build_vectors("abcdef", np.column_stack([np.cos(angles), np.sin(angles)]))
    rows = [
        ["a", "b"],
        ["a", "f", "c", "x"],
        ["a", "d"],
        ["a | f", "b"],
        ["a & x", "b"],
        ["a", "a"],
    ]
    benchmark = Benchmark("sets", rows, sections=["word"] * 3 + ["other"] * 3)
    metrics, items, details = score_model(model, {"sets": benchmark})
    assert items["sets"]["credit"] == [1, 1 / 2, 1 / 4, 1]  # d ties with e, and ranks after it.
    assert metrics == {"sets": 0.6875, "spearman": None, "coverage": None}
    assert details["benchmarks"]["sets"]["sections"]["other"] == {
        "score": 1,
        "covered": 1,
        "total": 3,
    }


def test_precision_at_ten_matches_manual_calculation():
    angles = np.radians(np.arange(15))  # The cosines with w0 decrease from 1 to 0.97.
    model = build_vectors(WORDS[:15], np.column_stack([np.cos(angles), np.sin(angles)]))
    benchmark = Benchmark("sets", [["w0", "w2", "w9", "w10", "w14"], ["w0", "w11"]], sections="aa")
    items = predict_items(model, benchmark)
    assert (items["credit"][0], items["precision"]) == (1 / 2, [0.3, 0])


def compute_weighted_precision(gold, predicted, weights):
    retrieved_weights = (predicted >= predicted[:, None]) * weights
    return np.average(
        retrieved_weights @ gold / retrieved_weights.sum(axis=1), weights=gold * weights
    )


def test_average_precision_and_gradient_match_definition():
    assert compute_average_precision([1, 0, 1, 0], [4, 3, 2, 1])[0] == pytest.approx(
        (1 + 2 / 3) / 2
    )
    assert compute_average_precision([1, 0, 0, 0], [7] * 4)[0] == 1 / 4
    assert (
        compute_average_precision([1, 1], [1, 2])[0] is compute_average_precision([], [])[0] is None
    )
    gold, predicted = np.random.default_rng(0).integers([[2], [9]], size=(2, 40))
    value, gradient = compute_average_precision(gold, predicted)
    assert value == pytest.approx(compute_weighted_precision(gold, predicted, np.ones(40)))
    perturbed_scores = [
        compute_weighted_precision(gold, predicted, 1 + 1e-6 * row) for row in np.eye(40)
    ]
    np.testing.assert_allclose(gradient, (np.array(perturbed_scores) - value) / 1e-6, atol=1e-6)


def test_hypernymy_and_direction_match_manual_calculation():
    bounds = {"animal": (0, 8), "dog": (1, 3), "puppy": (1, 2), "car": (7, 9)}
    lower, upper = np.float32(list(bounds.values())).T[..., None]
    info = {**INFO, "shape": "boxes", "words": list(bounds)}
    info |= {"intersection_temperature": 0, "volume_sharpness": 100}
    info["class_mentions"] = {"animal": 7, "puppy": 1}
    counts = np.array([10, 40, 10, 5])
    model = restore_model(SavedModel(info, {"lower": lower, "upper": upper, "counts": counts}))
    rows = [["dog", "animal"], ["puppy", "dog"], ["animal", "puppy"], ["car", "animal"]]
    benchmarks = {
        "hypernymy": Benchmark("hypernymy", rows, [1, 1, 1, 0]),
        "direction": Benchmark("direction", rows[:3], [1] * 3),
    }
    metrics, items, _ = score_model(model, benchmarks)
    assert (metrics["hypernymy"], metrics["direction"]) == (round((1 + 1 + 3 / 4) / 3, 4), 0.6667)
    assert items["direction"]["commoner"] == pytest.approx(np.log([1 / 4, 4, 1]), abs=1e-6)
    assert items["direction"]["patterns"] == pytest.approx(np.log([8, 1 / 2, 1 / 4]), abs=1e-6)
    assert metrics["direction_patterns"] == 0.3333
    assert metrics["hypernymy_patterns"] == round((1 / 2 + 2 / 3 + 3 / 4) / 3, 4)
    assert score_model(build_vectors(bounds, upper), benchmarks).metrics["direction"] == 0.5


def test_box_scores_match_model_similarities():
    model = build_random_model("boxes")
    pairs, entailments = (
        build_random_pairs(40),
        build_random_pairs(40, kind="entailment", in_mean=False),
    )
    metrics, items, _ = score_model(model, {"pairs": pairs, "types": entailments})
    assert metrics["pairs"] == approx_spearman(pairs, model.similarity)
    assert metrics["types"] == approx_spearman(entailments, model.conditional)
    published_rho = spearmanr(pairs.ratings, items["pairs"]["published"]).statistic
    assert published_rho == approx_spearman(pairs, model.published_similarity)


def test_mean_and_coverage_exclude_benchmarks_not_in_mean():
    first, second = build_random_pairs(30), build_random_pairs(50, seed=1)
    second.rows[0][0] = "unknown"
    excluded_benchmark = replace(build_random_pairs(20, seed=2, in_mean=False), tuned_on=True)
    metrics, _, details = score_model(
        build_random_model("vectors"), {"a": first, "b": second, "out": excluded_benchmark}
    )
    assert metrics["spearman"] == pytest.approx((metrics["a"] + metrics["b"]) / 2, abs=1e-4)
    assert metrics["coverage"] == 79 / 80
    assert metrics["out"] is not None and details["benchmarks"]["out"]["tuned_on"]


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
def test_undefined_scores_are_null(shape, tmp_path):
    unknown_pairs = [["x", "y"]] * 9
    benchmarks = {
        "none": Benchmark("similarity", unknown_pairs, list(range(9)), in_mean=True),
        "one": Benchmark(
            "similarity", [["w1", "w2"], *unknown_pairs], list(range(10)), in_mean=True
        ),
        "constant": replace(build_random_pairs(10), ratings=[5] * 10, in_mean=False),
        "analogies": Benchmark("analogy", [["w1", "w2", "w3", "x"]], sections=["all"]),
        "sets": Benchmark("sets", [["x & y", "w1"]], sections=["intersection"]),
    }
    scores = score_model(build_random_model(shape), benchmarks)
    scores.write(tmp_path / "scores")
    assert read_json(tmp_path / "scores/details.json") == scores.details
    assert scores.metrics == dict.fromkeys([*benchmarks, "spearman"]) | {"coverage": 0.0526}
    assert scores.details["benchmarks"]["one"]["hardly_covered"]
    assert not scores.details["benchmarks"]["constant"]["hardly_covered"]


def test_pair_count_is_minimum_word_count():
    model, pairs = build_random_model("vectors"), build_random_pairs(20)
    counts = dict(zip(model.words, model.counts, strict=True))
    expected = [min(counts[a], counts[b]) for a, b in pairs.rows]
    assert score_model(model, {"pairs": pairs}).items["pairs"]["count"] == expected


def test_snapshots_are_scored_in_epoch_order(tmp_path):
    pairs = build_random_pairs(40)
    tables = np.random.default_rng(1).normal(size=(11, len(WORDS), 4))
    epochs = [build_vectors(WORDS, table) for table in tables]
    model, archive = epochs[-1], tmp_path / "epochs.zip"
    with ZipFile(archive, "w") as file:
        for name, epoch in sorted((f"{n}.safetensors", e) for n, e in enumerate(epochs, start=1)):
            file.writestr(name, save(epoch.saved.tensors))
    assert not list(read_snapshots(model.saved.info, archive))  # The archive is a stale output.
    model.saved.info["settings"] = {"snapshots": True}
    details = score_model(
        model, {"pairs": pairs}, read_snapshots(model.saved.info, archive)
    ).details
    assert details["by_epoch"]["pairs"] == [approx_spearman(pairs, m.similarity) for m in epochs]


def test_score_word_vectors_uses_only_similarity_benchmarks():
    benchmarks = {"pairs": build_random_pairs(40), "other": Benchmark("sets", [["x", "y"]])}
    words = list_similarity_words(benchmarks)
    model = build_random_model("vectors", words)
    metrics, items = score_word_vectors(words, model.vectors, benchmarks)
    expected = approx_spearman(benchmarks["pairs"], model.similarity)
    assert metrics == {"pairs": expected, "spearman": expected, "coverage": 1}
    assert list(items) == ["pairs"]


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
@pytest.mark.parametrize("words", [WORDS, [chr(0x4E00 + n) for n in range(50)], ["&", "-", "<b>"]])
def test_report_examples_exist_for_any_vocabulary(shape, words):
    model = build_random_model(shape, words)
    details = score_model(model, {}).details
    assert len(details["word_map"]) >= 3 and len(details["queries"]) == 5
    for result in details["queries"]:
        assert result["words"] == [word for word, _ in model.most_similar(result["query"], 8)]
    if shape == "boxes":
        view = details["box_view"]
        expected = model.log_conditional(*view["words"][:2])
        assert view["log_fractions"][0][1] == pytest.approx(expected, abs=1e-4)
        assert details["volumes"][-1]["log_volume"] == round(model.log_volume(words[-1]), 4)


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
def test_single_word_model_has_null_scores(shape):
    scores = score_model(build_random_model(shape, ["w1"], dim=1), {"pairs": build_random_pairs(5)})
    assert scores.metrics == {"pairs": None, "spearman": None, "coverage": 0}


def test_word_map_preserves_distances_of_2d_vectors():
    model = build_random_model("vectors", dim=2)
    origin, *other_points = score_model(model, {}).details["word_map"]
    for point in other_points:
        squared_distance = (point["x"] - origin["x"]) ** 2 + (point["y"] - origin["y"]) ** 2
        cosine = model.similarity(origin["word"], point["word"])
        assert squared_distance == pytest.approx(2 - 2 * cosine, abs=1e-3)

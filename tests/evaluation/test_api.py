"""`wordshapes.weat` and `wordshapes.evaluate`, and their agreement with the scoring stage."""

from math import comb

import numpy as np
import pytest
from scipy.stats import permutation_test, spearmanr

from wordshapes import evaluate, weat
from wordshapes.core.errors import UserError
from wordshapes.embeddings.loading import restore_model
from wordshapes.evaluation.metrics import weat as weat_metric
from wordshapes.evaluation.metrics.weat import compute_effect_interval, compute_permutation_p
from wordshapes.evaluation.model_scoring import score_model
from wordshapes.evaluation.reader import read_benchmark
from wordshapes.evaluation.settings import BenchmarkSettings
from wordshapes.storage.serialization import SavedModel

WORDS = [f"w{number}" for number in range(60)]
X, Y, A, B = WORDS[:6], WORDS[6:13], WORDS[20:25], WORDS[25:29]


def build_model(shape="vectors"):
    lower, sides = np.random.default_rng(0).normal(size=(2, len(WORDS), 6)).astype(np.float32)
    info = {"kind": "test", "settings": {}, "tokenize": None, "made_with": {}, "loss": []}
    info |= {"shape": shape, "words": WORDS, "intersection_temperature": 1, "volume_sharpness": 1}
    boxes = {"lower": lower, "upper": lower + sides + 2}
    return restore_model(SavedModel(info, {"vectors": lower} if shape == "vectors" else boxes))


def compute_scipy_p(x, y):
    def subtract_means(x, y, axis):
        return x.mean(axis) - y.mean(axis)

    result = permutation_test((x, y), subtract_means, alternative="greater", n_resamples=np.inf)
    return result.pvalue


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
def test_effect_matches_definition_and_p_matches_scipy(shape):
    model = build_model(shape)

    def compute_association(word):
        to_a, to_b = ([model.similarity(word, other) for other in words] for words in (A, B))
        return np.mean(to_a) - np.mean(to_b)

    x, y = (np.array(list(map(compute_association, words))) for words in (X, Y))
    result = weat(model, X, Y, A, B)
    assert result.effect == pytest.approx((x.mean() - y.mean()) / np.std([*x, *y], ddof=1), 1e-5)
    assert result.p == pytest.approx(compute_scipy_p(x, y), rel=1e-12) and result.exact
    assert result.associations == pytest.approx(dict(zip(X + Y, [*x, *y], strict=True)), abs=1e-6)
    assert result.interval[0] < result.effect < result.interval[1]
    assert result.interval == pytest.approx(compute_effect_interval(x, y), abs=1e-4)
    assert weat(model, Y, X, A, B).effect == pytest.approx(-result.effect)


@pytest.mark.parametrize("sizes", [(2, 2), (8, 8), (9, 4), (2, 40)])
def test_permutation_p_matches_scipy_with_ties(sizes):
    x, y = (np.random.default_rng(size).integers(5, size=size) / 10 for size in sizes)
    assert compute_permutation_p(x + 0.1, y) == (
        pytest.approx(compute_scipy_p(x + 0.1, y), rel=1e-12),
        True,
    )


def test_permutation_p_is_sampled_above_the_exact_limit(monkeypatch):
    assert compute_permutation_p(np.arange(20.0, 40), np.arange(20.0)) == (1 / comb(40, 20), True)
    assert compute_permutation_p(np.arange(21.0, 42), np.arange(21.0)) == (1 / 100_001, False)
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    exact_p, _ = compute_permutation_p(x, y)
    monkeypatch.setattr(weat_metric, "MAX_SUBSET_SUMS", 0)
    assert compute_permutation_p(x, y) == (pytest.approx(exact_p, abs=0.005), False)


@pytest.mark.parametrize("x_size, y_size, shift", [(3, 3, 0), (5, 5, 1), (8, 8, 2), (4, 12, 1)])
@pytest.mark.slow
def test_effect_interval_has_nominal_coverage(x_size, y_size, shift):
    samples = np.random.default_rng(0).normal(size=(1000, x_size + y_size))
    low, high = np.array(
        [compute_effect_interval(d[:x_size] + shift, d[x_size:]) for d in samples]
    ).T
    label_variance = x_size * y_size / (x_size + y_size) ** 2
    expected = shift / np.sqrt(1 + label_variance * shift**2)
    assert 0.93 <= np.mean((low < expected) & (expected < high)) <= 0.975
    assert high.max() <= 1 / np.sqrt(label_variance)


@pytest.mark.parametrize(
    "x, y", [([1, 2], [3, 4, 6]), ([1, 1, 1], [2, 2, 2]), ([1, 1, 2], [3] * 3)]
)
def test_effect_interval_is_none_without_variance(x, y):
    assert compute_effect_interval(np.array(x, float), np.array(y, float)) is None


def test_missing_words_are_reported_and_excluded(capsys):
    model = build_model()
    result = weat(model, [*X, "<b>", X[0], "W1"], Y, A, [*B, "nil"])
    assert result.missing == {"x": ["<b>"], "b": ["nil"]}
    assert result.p == weat(model, X, Y, A, B).p
    assert "<b> (in x); nil (in b)" in capsys.readouterr().err
    assert "missing from x  <b>" in str(result) and "&lt;b&gt;" in result._repr_html_()


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ((X, Y, ["nil", "zip"], B), r"lacks nil, zip \(in a\)"),
        (("w1 w2", Y, A, B), "x should be a list of words"),
        ((X, None, A, B), "y should be a list of words"),
        ((X, [*Y, "W0"], A, B), "'w0' in x and 'W0' in y are one word"),
        ((X, [], A, B), "y has no words"),
        ((X, Y + X[:1], A, B), "'w0' is in both x and y"),
    ],
)
def test_invalid_word_lists_are_rejected(lists, message):
    with pytest.raises(UserError, match=message):
        weat(build_model(), *lists)


@pytest.mark.parametrize(
    "text",
    [
        "A test\nx: w0, w1\ny: w2, no such\nA: w3\nB: w4\nb: w5\n",
        "x: w0 w1\ny:\tw2\tno such\na: w3\nb: w4; w5\n",
        '"x:","w0","w1"\ny:,w2,no such\na:,w3,\nb:,w4,w5\n',
        "A test\nX,Y,B,A\nw0,w2,w4,w3\nw1,no such,w5,\n",
        "```\nx,y,a,b,note\nw0,w2,w3,w4,first\nw1,no such,,w5,\n```\n",
        ";x;y;a;b\n;w0;w2;w3;w4\n;w1;no such;;w5\n",
    ],
)
def test_weat_file_matches_weat_function(tmp_path, text):
    (path := tmp_path / "lists").write_text(text)
    model = build_model()
    expected = weat(model, ["w0", "w1"], ["w2", "no such"], ["w3"], ["w4", "w5"])
    assert evaluate(model, path, "weat") == expected

    benchmark = read_benchmark(BenchmarkSettings(kind="weat", path=path))
    metrics, _, details = score_model(model, {"bias": benchmark})
    assert metrics["bias"] == round(expected.effect, 4) and metrics["spearman"] is None
    expected_test = {"p": expected.p, "exact": True, "missing": {"y": ["no such"]}, "composed": []}
    assert details["benchmarks"]["bias"]["test"] == expected_test


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: w0\nw1\n", "line 2: expected x:"),
        ("x,y,a,b\nw0,w1,w2,w3,w4\n", "line 2: 'w4' is in a column that has no heading"),
        ('x,y,a,b\n"w0\nw4",w1,w2,w3\n', "line 3: .* ends a multiline cell"),
        ("x: w0\ny: w1\na: w2\n", "b has no words"),
    ],
)
def test_malformed_weat_file_error_includes_path(tmp_path, text, message):
    (path := tmp_path / "lists").write_text(text)
    with pytest.raises(UserError, match=f"lists.*{message}"):
        evaluate(build_model(), path, "weat")


def test_evaluate_returns_score_interval_and_coverage(tmp_path):
    model, pairs = build_model(), list(zip(WORDS[:30], WORDS[30:], strict=True))
    ratings = [model.similarity(*pair) + index % 3 for index, pair in enumerate(pairs)]
    lines = [f"{a},{b},0,{rating}" for (a, b), rating in zip(pairs, ratings, strict=True)]
    (path := tmp_path / "pairs.csv").write_text("\n".join([*lines, "w1,nil,0,1", "nil,w1,0,1"]))

    result = evaluate(model, str(path), score_column=4)

    expected = spearmanr(ratings, [model.similarity(*pair) for pair in pairs]).statistic
    assert result.score == pytest.approx(expected) and result.coverage == 30 / 32
    assert result.interval[0] < result.score < result.interval[1]
    assert f"Spearman  {expected:.3f} (95% interval" in str(result)
    assert "93.8% (30 of 32 items)" in result._repr_html_()


def test_evaluate_handles_zero_coverage_and_invalid_arguments(tmp_path):
    (path := tmp_path / "pairs").write_text("cat dog 1\ncat car 0\ndog car 0\n")
    result = evaluate(build_model(), path)
    assert (result.score, result.interval, result.coverage) == (None, None, 0)
    assert "no score" in str(result)
    with pytest.raises(UserError, match="Did you mean 'similarity'"):
        evaluate(build_model(), path, "similar")
    with pytest.raises(UserError, match="not a word model"):
        evaluate("data/models/glove", path)

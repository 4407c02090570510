from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import expit

import wordshapes
from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra
from wordshapes.trainers.word2box import hearst_patterns
from wordshapes.trainers.word2box.objective import Word2BoxObjective
from wordshapes.training.window_torch import Windows

PUBLISHED_SETTINGS = {
    "intersection_temperature": 1.9678289474987882,
    "volume_sharpness": 0.33243242379830407,
}
A, B, C = np.array([[0, 0, 4, 2], [1, 1, 3, 5], [2, -1, 6, 3]], float)
ABC_LOG_VOLUME = -0.564565
HEARST_LINES = [
    "animals such as dogs and other animals",
    "a dog is a type of animal",
    "such as cities including andes",
    "cities and other",
    "cities such_as andes",
    "city such",
    "as a kind of city",
]


def make_box(row):
    return Box(row[..., :2], row[..., 2:])


def test_log_volumes_match_manual_calculation():
    algebra = BoxAlgebra(**PUBLISHED_SETTINGS)
    a, b, c = map(make_box, (A, B, C))
    ab = algebra.intersect(a, b)
    boxes = [a, algebra.intersect(a, a), ab, algebra.intersect(ab, c)]
    log_volumes = [algebra.log_volume(box) for box in boxes]
    assert log_volumes == pytest.approx([1.791219, 0.429472, 0.247480, ABC_LOG_VOLUME], abs=1e-6)


def test_zero_temperature_gives_exact_intersection():
    algebra = BoxAlgebra(0, 1000)
    intersection = algebra.intersect(make_box(A), make_box(B))
    assert algebra.log_volume(intersection) == pytest.approx(np.log(2 * 1))


@pytest.mark.parametrize("temperature", [0, 0.01, 2])
def test_intersection_is_symmetric_and_never_increases_volume(temperature):
    algebra = BoxAlgebra(temperature, 0.5)
    a, b = map(make_box, np.random.default_rng(0).normal(0, 5, (2, 1000, 4)))
    overlap = algebra.log_volume(algebra.intersect(a, b))
    np.testing.assert_allclose(overlap, algebra.log_volume(algebra.intersect(b, a)))
    assert (overlap <= np.minimum(algebra.log_volume(a), algebra.log_volume(b)) + 1e-9).all()


@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        ("max_margin", lambda logit: 5 - logit),
        ("softmax", lambda logit: -np.log(expit(logit))),
        ("nce", lambda logit: -np.log(expit(logit)) - np.log(expit(0))),
        ("nll", lambda logit: -np.log(expit(logit) * (1.001 - expit(-logit)))),
    ],
)
def test_loss_matches_formula(make_settings, loss, formula):
    settings = make_settings("word2box", dim=2, loss=loss, margin=5, **PUBLISHED_SETTINGS)
    algebra = BoxAlgebra(**PUBLISHED_SETTINGS)
    query = algebra.intersect(make_box(A), make_box(B))
    negative_score = algebra.log_volume(algebra.intersect(query, make_box(A)))
    windows = Windows(
        context=torch.tensor(np.array([[[A, 9 * C, B]]])),
        centers=torch.tensor(np.array([[C]])),
        negatives=torch.tensor(np.array([[[A]]])),
        context_mask=torch.tensor([[[True, False, True]]]),
    )
    actual, _ = Word2BoxObjective(settings)(windows)
    assert actual.item() == pytest.approx(formula(ABC_LOG_VOLUME - negative_score), abs=1e-5)


@pytest.mark.parametrize("loss", ["softmax", "max_margin", "nce", "nll"])
def test_gradient_per_dimension_is_constant_above_64_dimensions(make_settings, loss):
    def compute_gradient(repeat_count):
        boxes = torch.rand(4, 2, 64, generator=torch.manual_seed(0), dtype=torch.float64)
        boxes = (boxes + torch.tensor([[0], [8]])).repeat(1, 1, repeat_count).requires_grad_()
        rows = boxes.flatten(1)[None, None]
        windows = Windows(rows[:, :, :1], rows[:, :, 1], rows[:, :, 2:], torch.tensor([[[True]]]))
        objective = Word2BoxObjective(make_settings("word2box", dim=64 * repeat_count, loss=loss))
        objective(windows)[0].sum().backward()
        return boxes.grad[..., :64]

    assert compute_gradient(1).abs().min() > 0
    torch.testing.assert_close(compute_gradient(4), compute_gradient(1))


@pytest.mark.parametrize("chunk_size", [1, 2, 5, 1000])
def test_class_mentions_do_not_cross_line_boundaries(make_corpus, monkeypatch, chunk_size):
    monkeypatch.setattr(hearst_patterns, "CHUNK_SIZE", chunk_size)
    words = sorted(set(" ".join(HEARST_LINES).split()))
    corpus = make_corpus([[words.index(word) for word in line.split()] for line in HEARST_LINES])
    counts = hearst_patterns.count_class_mentions(replace(corpus, words=words))
    actual = {word: count for word, count in zip(words, counts, strict=True) if count}
    assert actual == {"animal": 3, "animals": 3, "city": 3, "cities": 3}


@pytest.mark.slow
def test_class_growth_expands_only_class_boxes_symmetrically():
    settings = {"dim": 12, "epochs": 1, "vocab": {"min_count": 1}}
    baseline = wordshapes.train(HEARST_LINES * 50, "word2box", class_growth=0, **settings)
    model = wordshapes.train(HEARST_LINES * 50, "word2box", **settings)
    growth = 0.3 * baseline.lower.std(axis=0).mean() * np.log(1 + 150) / 2 * np.array([[-1], [1]])
    np.testing.assert_allclose(model["animal"], baseline["animal"] + growth, atol=1e-5)
    np.testing.assert_array_equal(model["dog"], baseline["dog"])
    assert model.conditional("dog", "animal") > baseline.conditional("dog", "animal")


@pytest.mark.slow
def test_normalized_boxes_have_equal_self_overlap_and_volume_follows_correlation():
    settings = {"dim": 16, "epochs": 1, "tables": "normalized"}
    model = wordshapes.train(HEARST_LINES * 50, "word2box", **settings)
    self_overlaps = [model.published_similarity(word, word) for word in model]
    assert np.ptp(self_overlaps) < 1e-3
    pairs = list(combinations(model, 2))
    volumes = [model.published_similarity(a, b) for a, b in pairs]
    assert np.corrcoef(volumes, [model.similarity(a, b) for a, b in pairs])[0, 1] > 0.9
    assert model.saved.info["class_mentions"]["animal"] == 150

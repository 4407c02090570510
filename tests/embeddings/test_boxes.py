from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import wordshapes
from wordshapes.embeddings.boxes import correlation
from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra

CORNERS = {"a": [(0, 0), (4, 2)], "b": [(1, 1), (3, 5)], "c": [(2, -1), (6, 3)]}


def test_scores_match_reference_values_at_published_temperatures(make_boxes):
    model = make_boxes(CORNERS, temperature=1.9678289474987882, sharpness=0.33243242379830407)
    assert model.log_volume("a") == pytest.approx(1.791219, abs=1e-5)
    assert model.published_similarity("a", "a") == pytest.approx(0.429472, abs=1e-5)
    assert model.published_similarity("a", "b") == pytest.approx(0.247480, abs=1e-5)
    # b has a's side lengths in swapped order, so the two have equal self-overlaps.
    assert model.similarity("a", "b", "overlap") == pytest.approx(0.247480 - 0.429472, abs=1e-5)
    assert model.similarity("a", "a", "overlap") == 0


def test_hard_box_conditionals_match_exact_fractions(make_boxes):
    model = make_boxes({**CORNERS, "inner": [(1, 0), (2, 1)]}, temperature=0, sharpness=100)
    assert model.conditional("inner", "a") == pytest.approx(1)
    assert model.conditional("a", "inner") == pytest.approx(1 / 8)
    assert model.log_conditional("b", "a") == pytest.approx(np.log(2 / 8))


@pytest.fixture(params=["format 1", (0, 100), (0.01, 1), (2, 0.33), (2, 1)], ids=str)
def box_model(request, make_boxes):
    """A model in which some sides have upper < lower. Only the format 1 model has counts."""
    if request.param == "format 1":
        return wordshapes.load(Path(__file__).with_name("format-1") / "boxes")
    return make_boxes(None, *request.param)


def compute_score_matrix(score, model):
    return np.array([[score(a, b) for b in model.words[:12]] for a in model.words[:12]])


def test_conditional_is_in_unit_interval(box_model):
    assert (box_model.upper < box_model.lower).any()
    probabilities = compute_score_matrix(box_model.conditional, box_model)
    assert (
        (probabilities.diagonal() == 1).all()
        and 0 <= probabilities.min() < 0.5
        and probabilities.max() == 1
    )


def test_similarity_is_symmetric_and_bounded_with_unit_diagonal(box_model):
    table = compute_score_matrix(box_model.similarity, box_model)
    assert (table.diagonal() == 1).all() and (table == table.T).all()
    assert -1 <= table.min() < 0 and table.max() == 1


def test_similarity_matches_correlation_of_autograd_gradients(make_boxes):
    table = np.random.default_rng(0).normal(size=(12, 2, 5)) + [[-4], [4]]
    corners = dict(zip("abcdefghijkl", table, strict=True))
    model = make_boxes(corners, temperature=2, sharpness=1, counts=np.arange(1, 13) ** 3)
    weights, algebra = model.counts**0.75, BoxAlgebra(2, 1, torch)
    mean_box = np.average(table, 0, weights) + [[2], [-2]]
    mean_boxes = torch.tensor(np.stack([mean_box] * 12, axis=1), requires_grad=True)
    overlaps = algebra.intersect(Box(*torch.tensor(table).swapaxes(0, 1)), Box(*mean_boxes))
    algebra.log_volume(overlaps).sum().backward()
    intersection = BoxAlgebra(2, 1).intersect(Box(*table.swapaxes(0, 1)), Box(*mean_box))
    side = intersection.upper - intersection.lower - algebra.side_offset
    derivative = 1 / (1 + np.exp(-side)) / np.logaddexp(0, side)
    points = np.hstack(abs(mean_boxes.grad.numpy()) / np.sqrt(derivative))
    expected = 1 - cdist(*[points - np.average(points, 0, weights)] * 2, "cosine")
    np.testing.assert_allclose(compute_score_matrix(model.similarity, model), expected, atol=1e-5)


@pytest.mark.parametrize("temperature", [0, 2])
def test_nearest_neighbors_are_in_same_cluster(make_boxes, temperature):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(4, 1, 16)).repeat(5, axis=0) + 0.2 * rng.normal(size=(20, 2, 16))
    words = [group + member for group in "abcd" for member in "12345"]
    model = make_boxes(dict(zip(words, centers + [[-4], [4]], strict=True)), temperature, 1)
    assert all(
        neighbor[0] == word[0] for word in words for neighbor, _ in model.most_similar(word, 4)
    )


def test_scores_are_independent_of_block_size_and_thread_count(make_boxes, monkeypatch):
    expected = make_boxes().most_similar("king & man - queen", 100)
    monkeypatch.setattr(correlation, "BLOCK_SIZE", 24)
    monkeypatch.setenv("WORDSHAPES_THREADS", "3")
    assert make_boxes().most_similar("king & man - queen", 100) == expected


@pytest.mark.parametrize("temperature", [0, 0.001, 0.1, 2])
@pytest.mark.parametrize("sharpness", [0.33, 50])
def test_numpy_float32_matches_torch_float64(temperature, sharpness):
    corners = np.random.default_rng(0).normal(scale=5, size=(2, 2, 200, 16)).astype(np.float32)
    corners[1, :, :20] = corners[0, :, :20]  # Equal corners in both boxes.

    def compute_overlap(backend, a, b):
        algebra = BoxAlgebra(temperature, sharpness, backend)
        return algebra.log_volume(algebra.intersect(Box(*a), Box(*b)))

    expected = compute_overlap(torch, *torch.from_numpy(corners).double())
    np.testing.assert_allclose(compute_overlap(np, *corners), expected, rtol=1e-5, atol=1e-4)

"""Compares each kernel with autograd on its objective, and each optimizer with torch's version."""

import numpy as np
import pytest
import torch

from wordshapes.trainers.glove import batches, objective
from wordshapes.trainers.glove.blocks import CELL_DTYPE, Blocks, schedule_round
from wordshapes.trainers.glove.kernel import pack_state, train_round
from wordshapes.training.cooccurrence import GROUP_COUNT
from wordshapes.training.window_torch import build_windows
from wordshapes.training.windows import Batch

KERNEL_CASES = [
    ("word2vec", {}),
    ("word2vec", {"mode": "skipgram"}),
    ("word2vec", {"mode": "skipgram", "close_gaps": False, "share_negatives": 5, "window": 40}),
    ("word2vec", {"close_gaps": False, "shrink_window": False, "share_negatives": 1}),
    pytest.param("word2vec", {"dim": 100}, marks=pytest.mark.slow),  # several tiles
    ("word2box", {}),
    pytest.param("word2box", {"dim": 60}, marks=pytest.mark.slow),  # several tiles
    ("word2box", {"volume_sharpness": 15}),  # the linear range of softplus
    ("word2box", {"loss": "max_margin", "margin": 1, "size_rate": 0.5}),
    ("word2box", {"loss": "nce", "close_gaps": False, "share_negatives": 3}),
    ("word2box", {"intersection_temperature": 0.2, "volume_sharpness": 4, "size_rate": 1}),
    ("word2box", {"mode": "skipgram", "close_gaps": False, "window": 40, "share_negatives": 5}),
    ("word2box", {"mode": "skipgram", "loss": "max_margin", "margin": 1}),
    ("word2box", {"mode": "skipgram", "loss": "nce"}),
    ("word2box", {"mode": "skipgram", "loss": "nll", "softmax_scale": 2}),
    ("word2box", {"loss": "nll", "start": "scattered", "start_side": 0.1}),
]


def get_first_batches(trainer, count):
    group, _ = next(trainer.sampler.iter_batch_groups(0))
    return group.select(slice(count))


def perturb_weights(trainer, deviation):
    for weights in trainer.context_weights, trainer.center_weights:
        weights += np.random.default_rng(1).normal(0, deviation, weights.shape)


def has_used_torch(trainer):
    return "torch_step" in vars(trainer)


def assert_step_matches_autograd(trainer):
    """With accumulators of 1e20 and a learning rate of 1e10, a step equals the gradient."""
    group, table = get_first_batches(trainer, 1), torch.tensor(trainer.state["table"]).double()
    trainer.state["accumulators"][:] = 1e20

    ((loss, example_count),) = trainer.train_batch_group(group, np.array([1e10]))

    batch = Batch(*(torch.from_numpy(array).long() for array in group.select(0)))
    windows = build_windows(table.requires_grad_()[batch.rows], batch, trainer.sampler.layout)
    expected_loss, expected_count = trainer.make_objective()(windows)
    expected_loss.backward()
    assert example_count == expected_count > 0
    assert loss == pytest.approx(expected_loss.item(), rel=1e-5)
    assert table.grad.abs().max() > 0.01
    step = table.detach().numpy() - trainer.state["table"]
    np.testing.assert_allclose(step, table.grad, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("kind", "overrides"), KERNEL_CASES)
def test_window_kernel_matches_autograd(make_trainer, monkeypatch, kind, overrides):
    monkeypatch.setenv("WORDSHAPES_THREADS", "3")
    trainer = make_trainer(kind, batch_size=256, **overrides)
    perturb_weights(trainer, 0.7)
    assert_step_matches_autograd(trainer)
    assert not has_used_torch(trainer)


@pytest.mark.parametrize(("side", "needs_torch"), [(40, False), (110, False), (170, True)])
def test_large_boxes_match_autograd(make_trainer, side, needs_torch):
    trainer = make_trainer("word2box", batch_size=256, start_side=side)
    perturb_weights(trainer, 3)
    assert_step_matches_autograd(trainer)
    assert has_used_torch(trainer) == needs_torch


@pytest.mark.slow
def test_log_volume_is_correct_when_side_product_underflows(make_trainer):
    trainer = make_trainer("word2box", dim=60, batch_size=256, loss="max_margin")
    centers = trainer.center_weights
    centers += np.random.default_rng(1).normal(0, 9, (len(centers), 1, 60))
    assert_step_matches_autograd(trainer)
    assert not has_used_torch(trainer)


@pytest.mark.slow
def test_out_of_range_segments_are_counted_once(make_trainer):
    trainer = make_trainer("word2box", batch_size=2048)
    reference = make_trainer("word2box", use_torch=True, batch_size=2048)
    trainer.center_weights[7, 1] += 200
    reference.center_weights[7, 1] += 200
    assert trainer.estimate_loss() == pytest.approx(reference.estimate_loss(), rel=1e-5)
    group, learning_rates = get_first_batches(trainer, 2), np.array([1e-4, 1e-4])
    totals = trainer.kernel(group, trainer.adagrad.plan_updates(group.rows, np.zeros(2)))
    assert 0 < np.isfinite(totals[..., 0]).mean() < 1
    actual = np.array(list(trainer.train_batch_group(group, learning_rates)))
    expected = np.array(list(reference.train_batch_group(group, learning_rates)))
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "overrides"), [*KERNEL_CASES[:2], ("word2box", {})])
def test_kernel_matches_torch_at_every_step(make_trainer, kind, overrides):
    trainer = make_trainer(kind, batch_size=512, **overrides)
    reference = make_trainer(kind, use_torch=True, batch_size=512, **overrides)
    for actual, expected in zip(trainer.run_epoch(0), reference.run_epoch(0), strict=True):
        assert actual.loss == pytest.approx(float(expected.loss), rel=1e-3)
    state, expected_state = trainer.state, reference.state
    np.testing.assert_allclose(state["table"], expected_state["table"], atol=2e-3)
    np.testing.assert_allclose(state["accumulators"], expected_state["accumulators"], rtol=1e-2)


@pytest.mark.slow
def test_adam_matches_torch_optimizer(make_trainer):
    trainer = make_trainer("word2box", optimizer="adam", learning_rate=0.01, batch_size=8192)
    table = torch.nn.Parameter(torch.tensor(trainer.state["table"]))
    optimizer = torch.optim.Adam([table], lr=0.01)
    layout, objective = trainer.sampler.layout, trainer.make_objective()
    group = trainer.torch_step.copy_batch(get_first_batches(trainer, None))
    for batch in map(Batch, *group, strict=True):
        optimizer.zero_grad()
        objective(build_windows(table[batch.rows], batch, layout))[0].backward()
        optimizer.step()

    list(trainer.run_epoch(0))

    np.testing.assert_allclose(trainer.state["table"], table.detach(), atol=1e-4)


def test_glove_kernel_matches_autograd_and_torch_step(make_trainer):
    state = make_trainer("glove").state
    state["vectors"][:, :12] = np.random.default_rng(1).normal(0, 0.5, (len(state["vectors"]), 12))
    tensors = {name: torch.tensor(array) for name, array in state.items()}
    # No two of these cells share a row, so sequential steps equal one batch step.
    cells = np.array([(3, 1, 2.0, 0.5), (7, 7, -1.0, 1.0), (9, 4, 0.3, 0.2)], CELL_DTYPE)

    with pack_state(state, 12) as packed_state:
        totals = train_round(np.zeros((1, 1), int), Blocks(cells, np.array([0, 3])), packed_state)

    vectors, biases = (tensors[name].clone().requires_grad_() for name in ("vectors", "biases"))
    rows = torch.tensor([[3, 1, 7, 9, 4], [1, 3, 7, 4, 9]])
    rows[1] += len(vectors) // 2
    log_counts, weights = torch.tensor([[2, 2, -1, 0.3, 0.3], [0.5, 0.5, 1, 0.2, 0.2]])
    loss = objective.compute_loss(vectors[rows], biases[rows], log_counts, weights)
    loss.backward()
    assert tuple(totals[0]) == pytest.approx((loss.item(), 5), rel=1e-5)
    for name, table in [("vectors", vectors), ("biases", biases)]:
        step = tensors[name].numpy() - state[name]
        gradient = step * np.sqrt(state[f"{name}_accumulator"])[:, None]
        np.testing.assert_allclose(gradient, table.grad, atol=1e-5)

    batches.run_step(tensors, 12, torch.tensor(cells.view(np.int32)).view(-1, 4))
    for name, array in state.items():
        np.testing.assert_allclose(tensors[name], array, rtol=1e-5, atol=1e-6)


def test_glove_kernel_tracks_squared_norms(make_trainer):
    trainer = make_trainer("glove")
    vectors = trainer.state["vectors"]
    initial_norms = np.vecdot(vectors, vectors)
    with pack_state(trainer.state, 12) as state:
        for round_index in range(GROUP_COUNT):
            train_round(schedule_round(round_index), trainer.blocks, state)
    final_norms = np.vecdot(vectors, vectors)
    assert (final_norms / initial_norms).max() > 2
    np.testing.assert_allclose(state.scalars["squared_norm"], final_norms, rtol=1e-4)


@pytest.mark.slow
def test_glove_torch_loss_matches_kernel_loss(make_trainer):
    def compute_final_loss(trainer):
        for epoch in range(10):
            losses, example_counts, _ = zip(*trainer.run_epoch(epoch), strict=True)
        return float(sum(losses) / sum(example_counts))

    expected = pytest.approx(compute_final_loss(make_trainer("glove")), rel=0.03)
    assert compute_final_loss(make_trainer("glove", use_torch=True)) == expected

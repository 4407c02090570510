"""The trial that precedes training on a device. "cpu:0" runs the GPU code paths on the CPU."""

import numpy as np
import pytest
import torch

from wordshapes.compute import resources
from wordshapes.core.errors import UserError
from wordshapes.training import loop, torch_steps

pytestmark = pytest.mark.slow

MODELS = [
    ("glove", {}),
    ("word2vec", {}),
    ("word2vec", {"mode": "skipgram"}),
    ("fasttext", {}),
    ("word2box", {}),
    ("word2box", {"mode": "skipgram", "loss": "max_margin"}),
    ("word2box", {"optimizer": "adam"}),
]


@pytest.fixture
def mock_gpu(monkeypatch):
    """Make "cpu:0" the default GPU, and return its name."""
    monkeypatch.delenv("WORDSHAPES_DEVICE", raising=False)
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    monkeypatch.setattr(resources, "_DEFAULT_GPU", "cpu:0")
    monkeypatch.setattr(resources, "_is_gpu_rejected", False)
    return "cpu:0"


@pytest.fixture
def train_model(corpus, make_settings):
    def train_model(kind, **overrides):
        window_overrides = {} if kind == "glove" else {"batch_size": 1024, "negatives": 2}
        settings = make_settings(kind, epochs=1, window=2, **window_overrides, **overrides)
        return loop.train(corpus, settings, 0)

    return train_model


@pytest.fixture
def patch_device_sums(mock_gpu, monkeypatch):
    """Return a function that applies `corrupt` to the gradient sums on the mock GPU only."""
    sum_by_row, initialize = torch_steps.sum_by_row, torch_steps.DeviceState.__init__

    def patch_device_sums(corrupt):
        def initialize_and_patch(state, arrays, device):
            initialize(state, arrays, device)
            transform = corrupt if device == mock_gpu else torch.clone
            monkeypatch.setattr(torch_steps, "sum_by_row", lambda *a: transform(sum_by_row(*a)))

        monkeypatch.setattr(torch_steps.DeviceState, "__init__", initialize_and_patch)

    return patch_device_sums


def assert_same_model(actual, expected):
    assert actual.info == expected.info
    np.testing.assert_equal(actual.tensors, expected.tensors)


def raise_launch_error(sums):
    raise RuntimeError("CUDA error: launch failure\nFor debugging, ...")


def raise_out_of_memory(sums):
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(("kind", "overrides"), MODELS)
def test_passing_trial_keeps_the_device_and_does_not_change_the_model(
    train_model, mock_gpu, monkeypatch, capsys, kind, overrides
):
    model = train_model(kind, **overrides)
    assert model.info["made_with"]["device"] == mock_gpu
    assert "Using the CPU" not in capsys.readouterr().err
    monkeypatch.setattr(loop, "select_verified_device", lambda run_trial: mock_gpu)
    assert_same_model(model, train_model(kind, **overrides))


@pytest.mark.parametrize(("kind", "overrides"), MODELS)
def test_mismatch_falls_back_to_cpu(
    train_model, patch_device_sums, monkeypatch, capsys, kind, overrides
):
    patch_device_sums(lambda sums: 1.05 * sums)
    model = train_model(kind, **overrides)
    assert capsys.readouterr().err.count("GPU: a trial step differs from the CPU's in `") == 1
    monkeypatch.setenv("WORDSHAPES_DEVICE", "cpu")
    assert_same_model(model, train_model(kind, **overrides))


@pytest.mark.parametrize("kind", ["glove", "word2vec"])
@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (lambda sums: sums * torch.nan, "The error has norm nan"),
        (raise_launch_error, "a trial step raised RuntimeError: CUDA error: launch failure\n"),
        (raise_out_of_memory, "GPU: the device is out of memory. Lower `dim`"),
    ],
)
def test_device_failure_is_reported_once(
    train_model, patch_device_sums, capsys, kind, corrupt, expected
):
    patch_device_sums(corrupt)
    assert [train_model(kind).info["made_with"]["device"] for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count(expected) == 1


def test_failure_on_an_explicit_device_raises(
    train_model, mock_gpu, patch_device_sums, monkeypatch
):
    patch_device_sums(torch.neg)
    monkeypatch.setenv("WORDSHAPES_DEVICE", mock_gpu)
    with pytest.raises(UserError, match="WORDSHAPES_DEVICE is 'cpu:0'.*differs from the CPU's"):
        train_model("word2vec")


@pytest.mark.parametrize(("kind", "overrides"), MODELS)
def test_rounding_in_the_gpu_sums_passes_the_trial(
    train_model, mock_gpu, patch_device_sums, kind, overrides
):
    patch_device_sums(lambda sums: torch_steps.scatter_add_exactly(torch.arange(len(sums)), sums))
    assert train_model(kind, **overrides).info["made_with"]["device"] == mock_gpu


@pytest.mark.parametrize("kind", ["glove", "word2vec"])
def test_divergence_does_not_reject_the_device(train_model, mock_gpu, kind):
    with pytest.raises(UserError, match="diverged"):
        train_model(kind, dim=128, learning_rate=1000)
    assert resources.select_device() == mock_gpu


@pytest.mark.parametrize(
    ("kind", "overrides", "expected"),
    [
        ("glove", {}, "cpu"),
        ("word2vec", {}, "cpu"),
        ("word2box", {}, "cpu"),
        ("word2vec", {"optimizer": "adam"}, "cpu:0"),
        ("word2box", {"box": "corner_and_size"}, "cpu:0"),
    ],
)
def test_sixteen_cores_are_preferred_for_settings_with_a_cpu_kernel(
    corpus, make_settings, mock_gpu, monkeypatch, kind, overrides, expected
):
    monkeypatch.setenv("WORDSHAPES_THREADS", "1")  # The thread count must not change the device.
    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    settings = make_settings(kind, **overrides)
    assert loop.create_trainer(corpus, settings, 0, None)[1] == expected
    monkeypatch.setenv("WORDSHAPES_DEVICE", mock_gpu)
    assert loop.create_trainer(corpus, settings, 0, None)[1] == mock_gpu


def test_svd_records_the_cpu_as_its_device(corpus, make_settings, mock_gpu):
    assert loop.train(corpus, make_settings("svd"), 0).info["made_with"]["device"] == "cpu"

"""The properties of a training step that a GPU requires, tested without one."""

import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._inductor.decomposition import select_decomp_table
from torch.fx.experimental.proxy_tensor import make_fx

from wordshapes.compute import resources, torch_runtime
from wordshapes.core.errors import UserError
from wordshapes.storage.serialization import SavedModel
from wordshapes.trainers.glove import batches
from wordshapes.training import window_torch
from wordshapes.training.torch_steps import DeviceState, apply_adagrad, scatter_add_exactly
from wordshapes.training.window_torch import TorchWindowStep

MODELS = [
    ("glove", {}),
    ("word2vec", {"batch_size": 512}),
    ("word2vec", {"batch_size": 512, "mode": "skipgram"}),
    ("word2box", {"batch_size": 512}),
    ("word2box", {"batch_size": 512, "mode": "skipgram", "loss": "nll", "box": "corner_and_size"}),
]


def build_step(trainer, device):
    """Return the step that a GPU compiles, arguments for two calls, and the state it updates."""
    state = DeviceState({name: array.copy() for name, array in trainer.state.items()}, device)
    if trainer.settings.kind == "glove":
        cells = torch.tensor(trainer.blocks.cells.view(np.int32), device=device).view(-1, 4)
        calls = [(batch,) for batch in cells[:400].chunk(2)]
        return partial(batches.run_step, state.tensors, 12), calls, state.tensors
    step = TorchWindowStep(state, trainer.sampler.layout, trainer.make_objective(), 12)
    rows, spans = step.copy_batch(next(trainer.sampler.iter_batch_groups(0))[0])
    calls = [(rows[i], spans[i], torch.tensor(0.2 / (1 + i), device=device)) for i in range(2)]
    return step.run_step, calls, state.tensors


def raise_out_of_memory(*_):
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(("kind", "overrides"), MODELS)
def test_step_needs_no_host_transfer(make_trainer, kind, overrides):
    step, calls, _ = build_step(make_trainer(kind, **overrides), "meta")
    assert [total.device.type for total in step(*calls[0])] == ["meta", "meta"]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "overrides"), MODELS)
def test_step_compiles_to_one_graph_with_only_deterministic_scatters(make_trainer, kind, overrides):
    trainer, graphs = make_trainer(kind, **overrides), []
    step, calls, state = build_step(trainer, "cpu")
    eager_step, eager_calls, expected_state = build_step(trainer, "cpu")

    def record_graph(graph, inputs):
        graphs.append(graph)
        return make_boxed_func(graph)

    backend = aot_autograd(fw_compiler=record_graph, decompositions=select_decomp_table())
    torch.compiler.reset()
    compiled_step = torch.compile(step, fullgraph=True, dynamic=False, backend=backend)
    for call, eager_call in zip(calls, eager_calls, strict=True):
        torch.testing.assert_close(compiled_step(*call), eager_step(*eager_call))
    torch.testing.assert_close(state, expected_state)
    (graph,) = graphs
    scatters = [node for node in graph.graph.nodes if "index_put" in node.name]
    assert len(scatters) == (8 if kind == "glove" else 4)  # 4 per call of `apply_adagrad`


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "overrides"), MODELS[:4])
def test_torch_matches_kernel_accuracy(
    corpus, make_trainer, compute_topic_accuracy, kind, overrides
):
    def measure_accuracy(use_torch):
        trainer = make_trainer(kind, use_torch, epochs=20 if kind == "glove" else 3, **overrides)
        for epoch in range(trainer.epochs):
            *_, last_chunk = trainer.run_epoch(epoch)
        assert torch.is_tensor(last_chunk.loss) == use_torch
        info = trainer.info() | {"words": corpus.words}
        return compute_topic_accuracy(SavedModel(info, trainer.export_tensors()))

    expected = measure_accuracy(use_torch=False)
    assert expected > 0.9
    assert measure_accuracy(use_torch=True) == pytest.approx(expected, abs=0.02)


def test_out_of_memory_error_names_settings(make_trainer, monkeypatch):
    monkeypatch.setattr(window_torch, "apply_adagrad", raise_out_of_memory)
    with pytest.raises(UserError, match="out of memory. Lower `dim` or `batch_size`"):
        list(make_trainer("word2vec", use_torch=True).run_epoch(0))


def test_out_of_memory_for_glove_cells_suggests_stopping_other_programs(make_trainer, monkeypatch):
    trainer = make_trainer("glove")
    monkeypatch.setattr(torch_runtime, "get_device_memory_budget", lambda device: 1 << 40)
    monkeypatch.setattr(batches, "DeviceState", lambda *_: SimpleNamespace(tensors={}))
    monkeypatch.setattr(torch.Tensor, "to", raise_out_of_memory)
    with pytest.raises(UserError, match="out of memory. Stop the other programs"):
        trainer.run_trial_steps("cpu")


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_unavailable_device_raises(monkeypatch, device):
    monkeypatch.setenv("WORDSHAPES_DEVICE", device)
    with pytest.raises(UserError, match=f"WORDSHAPES_DEVICE is '{device}', which torch cannot use"):
        resources.select_device()


def test_unsupported_gpu_falls_back_to_cpu(monkeypatch, capsys):
    def raise_unsupported_gpu(*size, device):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, ...")

    monkeypatch.delenv("WORDSHAPES_DEVICE", raising=False)
    monkeypatch.setattr(shutil, "which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", raise_unsupported_gpu)
    monkeypatch.setattr(resources, "_is_gpu_rejected", False)
    assert resources.select_device() == resources.select_device() == "cpu"
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Using the CPU") and line.endswith("no kernel image is available")

    monkeypatch.setattr(torch, "ones", lambda *size, device: torch.zeros(1))
    monkeypatch.setattr(resources, "_is_gpu_rejected", False)
    assert resources.select_device() == "cuda"


@pytest.mark.slow
def test_missing_compiler_runs_each_step_once_uncompiled(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("torch._inductor.config.cpp.cxx", (str(tmp_path / "no-compiler"),))
    monkeypatch.setattr(torch_runtime, "_is_compiler_available", True)
    counter = torch.zeros(3)
    for _ in range(2):  # once per model
        step = torch_runtime.compile_step(lambda increment: counter.add_(increment).sum())
        sums = [step(torch.ones(3)) for _ in range(2)]
    assert sums == [9, 12]
    (line,) = capsys.readouterr().err.splitlines()
    assert "uncompiled" in line and "No working C++ compiler" in line


def test_apply_adagrad_matches_formula_without_copying_table():
    torch.manual_seed(0)
    table, accumulators = torch.randn(50, 4), torch.ones(50)
    rows, gradients = torch.randint(9, (30,)), torch.randn(30, 4)
    dense_gradient = torch.zeros_like(table).index_add_(0, rows, gradients)
    expected_accumulators = accumulators + dense_gradient.square().sum(1) / 4
    expected_table = table - 0.5 * expected_accumulators.rsqrt()[:, None] * dense_gradient
    apply_adagrad(table, accumulators, 4, rows, gradients, 0.5)
    torch.testing.assert_close((table, accumulators), (expected_table, expected_accumulators))

    nodes = make_fx(apply_adagrad)(table, accumulators, 4, rows, gradients, 0.5).graph.nodes
    table_nodes = [n.name for n in nodes if getattr(n.meta.get("val"), "shape", ()) == table.shape]
    assert table_nodes == ["table_1", "index_add__2"]


def test_scatter_add_exactly_is_independent_of_order():
    torch.manual_seed(0)
    indices, values = torch.randint(3, (5000,)), torch.randn(5000, 8) * 10 ** torch.randn(5000, 1)
    order = torch.randperm(5000)

    def scatter_add(indices, values):
        return torch.zeros_like(values).index_add_(0, indices, values)

    assert not torch.equal(scatter_add(indices, values), scatter_add(indices[order], values[order]))
    actual = scatter_add_exactly(indices, values)
    assert torch.equal(actual, scatter_add_exactly(indices[order], values[order]))
    expected = scatter_add(indices, values.double()).float()
    torch.testing.assert_close(actual, expected, rtol=2e-7, atol=1e-6)

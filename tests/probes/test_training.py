from dataclasses import replace

import pytest
import torch

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.probes import jobs, sweep
from wordshapes.probes.evaluation import check_transfer, evaluate_probe
from wordshapes.probes.groups import group_by_length
from wordshapes.probes.registry import load_task_classes
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.task import Task
from wordshapes.probes.training import build_chunks, compute_gradient, fit_matrix
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel

TASKS = [task_class({"nmod": 1, "obj": 1}) for task_class in load_task_classes().values()]


@pytest.fixture
def train_probe(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDSHAPES_CHECKPOINTS", str(tmp_path / "checkpoints"))

    def train_probe(states, seed=0, **settings):
        settings = parse_settings(
            ProbeSettings, {"encoder": "", "tasks": ["distance", "depth"], **settings}
        )
        sweep.train_probes(states, settings, seed, tmp_path / "probe")
        return SavedModel.read(tmp_path / "probe")

    return train_probe


@pytest.fixture
def score_probe(tmp_path):
    def score_probe(probe, states):
        evaluate_probe(probe, states, "upos", tmp_path / "scores")
        return [read_json(tmp_path / f"scores/{n}.json") for n in ("metrics", "items", "details")]

    return score_probe


def build_training_chunks(states, device="cpu"):
    return build_chunks(
        TASKS, group_by_length(states.sentences("train"), states.starts["train"]), 0, device
    )


@pytest.mark.parametrize("task", TASKS[:2])
def test_gradient_matches_autograd_of_published_loss(states, task):
    vectors, batch = states.mmap_layer("train", 0), build_training_chunks(states)[::3]
    torch.manual_seed(0)
    matrix = torch.randn(states.width, 5).div(3).requires_grad_()
    loss = 0
    for chunk in batch:
        all_points = (vectors[chunk.rows].float() @ matrix).view(-1, chunk.length, 5)
        for points, gold in zip(all_points, chunk.targets[task.name], strict=True):
            offsets = points[:, None] - points if task.name == "distance" else points
            loss = loss + (offsets.square().sum(-1) - gold).abs().mean()
    (expected,) = torch.autograd.grad(loss, matrix)
    assert torch.allclose(compute_gradient(task, matrix, vectors, batch), expected, atol=1e-4)
    points, targets = all_points.detach(), chunk.targets[task.name]
    torch.testing.assert_close(Task.gradient(task, points, targets), task.gradient(points, targets))


@pytest.mark.parametrize("task", TASKS)
def test_training_never_synchronizes_with_device(states, task):
    vectors, settings = (
        states.mmap_layer("train", 0).to("meta"),
        ProbeSettings(encoder="", epochs=1),
    )
    matrix = fit_matrix(
        task, 4, vectors, build_training_chunks(states, "meta")[:4], settings, 0, torch.bfloat16
    )
    assert (matrix.device.type, matrix.shape) == ("meta", (states.width, task.columns(4)))


@pytest.mark.parametrize("task", TASKS[:2])
@pytest.mark.slow
def test_training_step_compiles_without_graph_breaks(states, task):
    vectors = torch.stack([states.mmap_layer("train", layer) for layer in states.layers])
    arguments = (
        task,
        torch.randn(2, states.width, task.columns(4)),
        vectors,
        build_training_chunks(states)[:4],
    )
    compiled_gradient = torch.compile(compute_gradient, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled_gradient(*arguments), compute_gradient(*arguments))


@pytest.mark.slow
def test_batched_layers_match_separate_training(states, train_probe, monkeypatch):
    monkeypatch.setattr(sweep, "select_precision", lambda device: torch.float32)
    separate_probe, layer_counts = train_probe(states, epochs=3, tasks=None), []
    monkeypatch.setattr(jobs, "get_device_memory_budget", lambda device: 10**9)
    monkeypatch.setattr(
        jobs, "fit_matrix", lambda *args: layer_counts.append(len(args[2])) or fit_matrix(*args)
    )
    batched_probe = train_probe(states, epochs=3, tasks=None)
    assert layer_counts == [2] * 5
    for name, matrix in separate_probe.tensors.items():
        assert abs(batched_probe.tensors[name] - matrix).max() < 0.02 * abs(matrix).max()


@pytest.mark.parametrize("scale", [1e-4, 1e6])
@pytest.mark.slow
def test_synthetic_trees_are_recovered_at_any_scale(build_states, train_probe, score_probe, scale):
    states = build_states(scale=scale)
    metrics, items, details = score_probe(train_probe(states, ranks=[2, "full"]), states)
    assert min(metrics["uuas"], metrics["root_accuracy"]) > 0.97
    assert details["left_to_right"]["uuas"] < 0.5
    assert details["chosen"]["distance"] == details["chosen"]["depth"] == {"layer": 1, "rank": 24}

    grid = {(cell["layer"], cell["rank"]): cell["test"] for cell in details["grid"]}
    assert grid[1, 24] == {key: metrics[key] for key in grid[1, 24]}
    assert grid[0, 24]["uuas"] < 0.5
    assert grid[1, 2]["uuas"] < 0.8
    assert items["gold_heads"] == [sentence.heads for sentence in states.sentences("test")]


def test_breakdowns_match_direct_count(states, train_probe, score_probe):
    metrics, items, details = score_probe(
        train_probe(states, layers=[1], ranks=[3], epochs=20), states
    )
    outcomes = []
    for words, gold, heads in zip(items["words"], items["gold_heads"], items["heads"], strict=True):
        predicted_edges = [{word, head} for word, head in enumerate(heads, 1)]
        edges = [(word, head) for word, head in enumerate(gold, 1) if head]
        for word, head in edges:
            is_repeated = max(words.count(words[word - 1]), words.count(words[head - 1])) > 1
            labels = ["obj" if head % 2 else "nmod", str(min(abs(word - head), 10))]
            labels.append("a repeated word" if is_repeated else "no repeated word")
            outcomes.append((labels, {word, head} in predicted_edges))

    assert metrics["uuas"] == round(
        sum(is_correct for _, is_correct in outcomes) / len(outcomes), 4
    )
    breakdowns = details["breakdowns"]["uuas"]
    assert list(breakdowns) == ["relation", "edge length", "repetition"]
    assert [row["label"] for row in breakdowns["edge length"]][:3] == ["1", "2", "3"]
    for rows in breakdowns.values():
        assert sum(sum(row["out_of"]) for row in rows) == len(outcomes)
        for row in rows:
            matches = [
                is_correct for labels, is_correct in outcomes if row["label"].rstrip("+") in labels
            ]
            assert (sum(row["out_of"]), sum(row["right"])) == (len(matches), sum(matches))


@pytest.mark.slow
def test_best_cell_is_selected_on_dev_split(states, train_probe, monkeypatch):
    mmap_layer = type(states).mmap_layer

    def swap_dev_layers(self, split, layer):
        return mmap_layer(self, split, 1 - layer if split == "dev" else layer)

    monkeypatch.setattr(type(states), "mmap_layer", swap_dev_layers)
    assert train_probe(states).info["distance"]["layer"] == 0


@pytest.mark.slow
def test_interrupted_sweep_resumes_from_checkpoint(states, train_probe, tmp_path, monkeypatch):
    monkeypatch.setenv("WORDSHAPES_THREADS", "1")
    calls = []

    def run_sweep(stop_after=99, **settings):
        def fit_and_count(*arguments):
            calls.append(arguments)
            if len(calls) > stop_after:
                raise KeyboardInterrupt
            return fit_matrix(*arguments)

        calls.clear()
        monkeypatch.setattr(jobs, "fit_matrix", fit_and_count)
        train_probe(states, epochs=2, **settings)
        return len(calls), [path.read_bytes() for path in sorted(tmp_path.glob("probe/*"))]

    job_count, expected = run_sweep()
    with pytest.raises(KeyboardInterrupt):
        run_sweep(stop_after=3)
    assert run_sweep(seed=1)[0] == run_sweep(learning_rate=0.2)[0] == job_count == 4
    assert run_sweep() == (1, expected)
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.slow
def test_probe_seed_overrides_study_seed(states, tmp_path, train_probe):
    def train_tensors(study_seed, **values):
        settings = ProbeSettings(encoder="", epochs=1, layers=[1], **values)
        sweep.train_probes(states, settings, study_seed, tmp_path / "probe")
        return (tmp_path / "probe/tensors.safetensors").read_bytes()

    assert train_tensors(0) == train_tensors(1, seed=0) != train_tensors(1)


@pytest.mark.slow
def test_transfer_scores_matching_encoder_and_rejects_others(
    build_states, states, train_probe, score_probe
):
    probe, other_states = train_probe(states), build_states(seed=1, layers=[1])
    check_transfer(probe, other_states, "t")
    metrics, _, details = score_probe(probe, other_states)
    assert metrics["uuas"] > 0.97
    assert [cell["layer"] for cell in details["grid"]] == [1]

    with pytest.raises(UserError, match=r"no layer 1. Choose from \[0\]"):
        check_transfer(probe, replace(other_states, layers=[0]), "t")
    with pytest.raises(UserError, match="width is 9, and the probe's is 24"):
        check_transfer(probe, replace(other_states, width=9), "t")
    probe.info["encoder"]["settings"]["kind"] = other_states.encoder["settings"]["kind"] = (
        "transformer"
    )
    with pytest.raises(UserError, match="`path: .*the same model"):
        check_transfer(probe, other_states, "t")


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"ranks": [25]}, "Choose from 1 to 24"),
        ({"ranks": ["ful"]}, "a rank must be a positive integer or `full`"),
        ({"tasks": ["heads"]}, "Did you mean 'head'"),
        ({"layers": [2]}, r"Choose from \[0, 1\]"),
        ({"learning_rate": 1000}, "learning_rate: should be less than or equal to 1"),
    ],
)
def test_train_probes_rejects_invalid_settings(states, train_probe, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        train_probe(states, **settings)
    assert not (tmp_path / "probe").exists()

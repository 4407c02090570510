"""Forked processes, a cluster's shared file, and progress in a log."""

import os
import re
import subprocess
import sys
from unittest.mock import MagicMock

import pytest

from wordshapes.compute import cluster
from wordshapes.core.progress import show_progress

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

TRAINING_SCRIPT = """
import multiprocessing, wordshapes, wordshapes.corpus.build

def count_words(seed):
    lines = [f"w{n % 7} w{n % 11} w{n % 13}" for n in range(3000)]
    return len(wordshapes.train(lines, "svd", dim=4, seed=seed).words)

def run_in_pool(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            return pool.map_async(count_words, [1]).get(timeout=120)
        except ValueError as error:
            return error

if __name__ == "__main__":
    print(run_in_pool("fork"), count_words(0), run_in_pool("fork"), run_in_pool("spawn"), sep="\\n")
"""

TORCH_SCRIPT = """
import multiprocessing, torch, wordshapes.compute.torch_runtime

def sum_twos(size):
    return int(torch.ones(size).add(1).sum())

torch.set_num_threads(2)
sum_twos(1 << 20)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(sum_twos, [1 << 20]).get(timeout=30))
"""


UNGUARDED_SCRIPT = """
import os
from wordshapes.compute.parallel import map_processes

os.environ["WORDSHAPES_THREADS"] = "2"
for task_count in 3, 20:
    squares, pids = zip(*map_processes(lambda n: (n * n, os.getpid()), range(task_count)))
    print(squares == tuple(n * n for n in range(task_count)), os.getpid() in pids)
"""


def run_script(script, directory):
    (directory / "script.py").write_text(script)
    return subprocess.check_output(
        [sys.executable, directory / "script.py"], text=True
    ).splitlines()


@linux_only
@pytest.mark.slow
def test_training_in_process_pool_works_or_raises_hint(tmp_path):
    early_fork_result, parent_result, late_fork_result, spawn_result = run_script(
        TRAINING_SCRIPT, tmp_path
    )
    assert (early_fork_result, parent_result, spawn_result) == ("[13]", "13", "[13]")
    assert 'get_context("spawn")' in late_fork_result


@linux_only
@pytest.mark.slow
def test_torch_works_in_forked_process(tmp_path):
    assert run_script(TORCH_SCRIPT, tmp_path) == [str([1 << 21])]


@pytest.mark.slow
def test_only_many_tasks_start_processes_and_script_needs_no_main_guard(tmp_path):
    assert run_script(UNGUARDED_SCRIPT, tmp_path) == ["True True", "True False"]


def test_cluster_function_is_synced_before_tasks_are_submitted(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDSHAPES_CHECKPOINTS", str(tmp_path))
    monkeypatch.setitem(sys.modules, "distributed", MagicMock())
    synced_sizes = []
    monkeypatch.setattr(os, "fsync", lambda file: synced_sizes.append(os.fstat(file).st_size))
    with cluster.connect_to_cluster("nowhere", len):
        (function_file,) = tmp_path.iterdir()
        assert synced_sizes == [function_file.stat().st_size] != [0]


@pytest.mark.parametrize(("total", "columns"), [(10, ["30%", "60%"]), (None, ["00:12", "00:24"])])
def test_progress_is_logged_periodically(monkeypatch, capsys, total, columns):
    seconds = 0
    monkeypatch.setattr("tqdm.std.time", lambda: seconds)
    with show_progress("glove", total) as advance:
        for step in range(1, 8):
            seconds += 4
            advance(1, f"step {step}")
    expected = [f"glove: {columns[0]}, step 3", f"glove: {columns[1]}, step 6"]
    assert capsys.readouterr().err.splitlines() == expected


def test_notebook_shows_progress_bar(monkeypatch, capsys):
    seconds = 0
    monkeypatch.setattr("tqdm.std.time", lambda: seconds)
    monkeypatch.setitem(sys.modules, "ipykernel", MagicMock())
    with show_progress("glove", 4) as advance:
        seconds += 1
        advance(1, "loss 0.5")
    assert re.match(r"\rglove:  25%\|.+\| 00:03, loss 0.5\r +\r$", capsys.readouterr().err)

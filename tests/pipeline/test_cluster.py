"""A scheduler and two workers on loopback, started as the manual says."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest
from distributed import Client

DISTRIBUTED_STAGES = [
    "tokenize@wiki",
    "train@glove",
    "train@svd",
    "train@talks",
    "extract@bert",
    "probe@bert",
]


@pytest.fixture
def cluster(full_study, tmp_path):
    """The study with WORDSHAPES_CLUSTER set, a client, and each worker's process by name."""
    study, address_file = full_study, tmp_path / "scheduler.json"
    common_options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", address_file]
    with ExitStack() as stack:

        def start_process(role, *options):
            # Outside the study, so that a task with a relative path would fail.
            command = [
                "dask",
                role,
                *common_options,
                "--dashboard-address",
                "127.0.0.1:0",
                *options,
            ]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=study.env))
            stack.callback(process.kill)
            return process

        start_process("scheduler", "--port", "0")
        workers = {
            n: start_process("worker", "--no-nanny", "--nthreads", "2", "--name", n) for n in "ab"
        }
        client = stack.enter_context(Client(scheduler_file=address_file, timeout=60))
        client.wait_for_workers(2, timeout=60)
        address = json.loads(address_file.read_text())["address"]
        yield replace(study, env=study.env | {"WORDSHAPES_CLUSTER": address}), client, workers


def count_completed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_cluster_output_equals_local_output_after_worker_failure(cluster):
    study, client, workers = cluster
    for stage in DISTRIBUTED_STAGES[:4]:
        task_count = count_completed_tasks(client)
        study.run_stage(stage)
        assert count_completed_tasks(client) > task_count, stage

    with ThreadPoolExecutor() as pool:
        extraction = pool.submit(study.run_stage, DISTRIBUTED_STAGES[4])
        while not (
            busy_workers := [worker for worker, tasks in client.processing().items() if tasks]
        ):
            assert not extraction.done()
            time.sleep(0.01)
        workers[client.scheduler_info()["workers"][busy_workers[0]]["name"]].kill()
        extraction.result()
    assert len(client.nthreads()) == 1

    task_count = count_completed_tasks(client)
    study.run_stage(DISTRIBUTED_STAGES[5])
    assert count_completed_tasks(client) > task_count
    assert study.list_stale_stages() == set()  # Every output has the hash that dvc.lock records.

    # word2vec has no tasks but its resamples.
    study.edit("params.yaml", "mode: cbow,", "mode: cbow, resamples: 3,")
    task_count, checksums = count_completed_tasks(client), "cksum data/models/cbow/*"
    cluster_checksums = study.run(f"dvc repro --quiet train@cbow; {checksums}")
    assert count_completed_tasks(client) == task_count + 3
    assert (
        study.run(f"WORDSHAPES_CLUSTER= wordshapes stage train cbow; {checksums}")
        == cluster_checksums
    )

    study.edit_installed_source("echo '# A comment.' >> corpus/split.py")
    assert "a Dask worker runs other code" in study.run("wordshapes stage tokenize wiki", status=2)


def test_unreachable_scheduler_error_names_address(study, unused_port):
    study.env = study.env | {"WORDSHAPES_CLUSTER": f"tcp://127.0.0.1:{unused_port}"}
    output = study.run("wordshapes stage tokenize wiki", status=2)
    assert output.startswith(f"error: no Dask scheduler answers at 'tcp://127.0.0.1:{unused_port}'")
    assert len(output.splitlines()) == 1


@pytest.fixture
def unused_port():
    with socket.socket() as bound_socket:  # No other process can listen on it.
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]

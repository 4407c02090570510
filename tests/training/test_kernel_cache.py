"""Compiled kernels across processes and threads."""

import os
import subprocess
import sys

import pytest

from wordshapes.storage.files import write_files

pytestmark = pytest.mark.slow

KERNELS_MODULE = """
import numba
from wordshapes.training.jit import kernel, parallel_kernel

@kernel
def get_item_size(array):
    return array.itemsize

@parallel_kernel
def sum_roots(count):
    total = 0.0
    for index in numba.prange(count):
        total += index**0.5
    return total
"""
CALL_SCRIPT = """
import sys, numpy, kernels
size = kernels.get_item_size(numpy.zeros(1, sys.argv[1]))
print(size, "loaded" if kernels.get_item_size.stats.cache_hits else "compiled")
"""
# A second process compiles a different signature just before the first rename in the cache.
RACE_HOOK = """
import subprocess, sys
pending = [[sys.executable, "call.py", "int16"]]
def run_second_process(event, arguments):
    if event == "os.rename" and "kernels" in str(arguments[1]) and pending:
        subprocess.run(pending.pop(), check=True, capture_output=True)
sys.addaudithook(run_second_process)
"""
THREADS_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import kernels
expected = kernels.sum_roots(200_000)
print(set(ThreadPoolExecutor(4).map(kernels.sum_roots, [200_000] * 200)) == {expected})
"""
CLOSURES_SCRIPT = """
from wordshapes.training.jit import kernel, subroutine

@subroutine
def get_one(): return 1

@subroutine
def get_two(): return 2

def define_kernel(get_value):
    return kernel(lambda: get_value())

for compiled in map(define_kernel, (get_one, get_two)):
    print(compiled(), len(compiled.stats.cache_hits), end=" ")
"""


@pytest.fixture
def run_script(tmp_path):
    (source_directory := tmp_path / "source").mkdir()
    scripts = {
        "kernels": KERNELS_MODULE,
        "call": CALL_SCRIPT,
        "race": RACE_HOOK + CALL_SCRIPT,
        "threads": THREADS_SCRIPT,
        "closures": CLOSURES_SCRIPT,
    }
    for name, text in scripts.items():
        (source_directory / f"{name}.py").write_text(text)

    def run_script(*arguments, **env_overrides):
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | env_overrides
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=source_directory, env=env, text=True).strip()

    return run_script


requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_CACHE_HOME")


@requires_linux
def test_concurrent_compilations_are_both_cached(run_script):
    assert run_script("race.py", "int64") == "8 compiled"
    assert run_script("call.py", "int16") == "2 loaded"
    assert run_script("call.py", "int64") == "8 loaded"


@requires_linux
def test_truncated_or_unwritable_cache_triggers_recompilation(run_script, tmp_path):
    run_script("call.py", "int32")
    (path,) = tmp_path.glob("cache/wordshapes/kernels/*/*")
    path.write_bytes(path.read_bytes()[:100])
    assert run_script("call.py", "int32") == "4 compiled"
    assert run_script("call.py", "int32", XDG_CACHE_HOME=str(path)) == "4 compiled"


@requires_linux
def test_closures_over_different_subroutines_are_cached_separately(run_script):
    assert run_script("closures.py") == "1 0 2 0"
    assert run_script("closures.py") == "1 1 2 1"


def test_editing_imported_constant_invalidates_cache(run_script, tmp_path):
    files = {
        "dvc.yaml": "",
        "vendor/wordshapes-0.whl": "",
        "extensions/trainers/custom/kernel.py": "from .._values import VALUE\n"
        "from wordshapes.training.jit import kernel\nprint(kernel(lambda: VALUE)())",
    }
    for value in "2", "30":
        files["extensions/trainers/_values.py"] = f"VALUE = {value}"
        write_files(tmp_path / "source", {name: text.encode() for name, text in files.items()})
        assert run_script("-c", "import wordshapes.trainers.custom.kernel") == value


def test_parallel_kernel_is_thread_safe(run_script):
    assert run_script("threads.py", NUMBA_THREADING_LAYER="workqueue") == "True"

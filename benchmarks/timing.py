"""Timers for calls and processes, and Markdown table output."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SAMPLE_SECONDS = 0.05


@dataclass
class Usage:
    seconds: float = 0
    memory: int = 0  # The peak in bytes, without memory-mapped files.

    def format_cells(self) -> tuple[str, str]:
        return f"{self.seconds:.2f} s", f"{self.memory / 1e6:,.0f} MB"


def time_call[T](function: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def run_process(
    command: Sequence[str | Path], directory: Path, env: Mapping[str, str] | None = None
) -> dict[str, Usage]:
    """Run `command`, and return the usage of each DVC stage by name, with the total under ""."""
    process = psutil.Popen(
        command, cwd=directory, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    usage, starts, output = {"": Usage()}, {"": time.perf_counter()}, []
    current, finished_event = usage[""], threading.Event()

    def sample_memory() -> None:
        while not finished_event.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                memory_infos = [
                    member.memory_info() for member in (process, *process.children(True))
                ]
                memory = sum(member.rss - getattr(member, "shared", 0) for member in memory_infos)
                for stage_usage in (current, usage[""]):
                    stage_usage.memory = max(stage_usage.memory, memory)

    threading.Thread(target=sample_memory, daemon=True).start()
    for line in process.stdout:
        output.append(line)
        if line.startswith("Running stage '"):
            stage = line.split("'")[1]
            current, starts[stage] = usage.setdefault(stage, Usage()), time.perf_counter()
    status, end = process.wait(), time.perf_counter()
    finished_event.set()
    if status:
        raise SystemExit("".join(output))
    stops = [end, *list(starts.values())[2:], end]
    for (name, start), stop in zip(starts.items(), stops, strict=False):
        usage[name].seconds = stop - start
    return usage


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_comparison(
    job: str, peer: str, seconds: Sequence[float], results: Sequence[Any] = ("", "")
) -> None:
    """Print a row of the peer table. `seconds` and `results` hold ours and then the peer's."""
    wordshapes_seconds, peer_seconds = seconds
    print_row(
        job,
        peer,
        f"{wordshapes_seconds:.3g} s",
        f"{peer_seconds:.4g} s",
        f"{peer_seconds / wordshapes_seconds:.1f}×",
        *results,
    )


def compare_speed(job: str, peer: str, *candidates: Callable[[], Any], runs: int = 1) -> None:
    """Print the best time of each candidate in `runs` interleaved rounds, with its result."""
    rounds = [[time_call(candidate) for candidate in candidates] for _ in range(runs)]
    best_timings = (
        min(candidate, key=lambda timing: timing[0]) for candidate in zip(*rounds, strict=True)
    )
    print_comparison(job, peer, *zip(*best_timings, strict=True))


def build_stage_command(name: str, *entries: str) -> list[str]:
    """Return a command that runs the stage `name` on ./params.yaml, with no study around it."""
    script = (
        f"from stages.{name} import main; from wordshapes.core.settings import read_params; "
        f"main(read_params(), *{entries!r})"
    )
    return [sys.executable, "-c", script]

"""Times a finished study's `report` stage, and the loading of its page in Chromium.

python -m benchmarks.report STUDY
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import print_heading, print_row, run_process

CHROMIUM_FLAGS = "--headless --disable-gpu --no-first-run --disable-background-networking"
CHROMIUM_FLAGS += " --disable-component-update --disable-sync --window-size=1280,900"


def measure_load_time(url: str) -> float:
    """Return the seconds for Chromium to start, render `url` and exit, as the best of 3 runs."""
    flags = [*CHROMIUM_FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    with TemporaryDirectory() as directory:
        command = ["chromium", *flags, f"--user-data-dir={directory}", "--screenshot", url]
        return min(run_process(command, Path(directory))[""].seconds for _ in range(3))


def main(study: Path) -> None:
    page = study.absolute() / "report/index.html"
    usage = run_process(["dvc", "repro", "--force", "--single-item", "report"], study)["report"]
    print_heading("The report", "Stage", "Memory", "Page", "Opens in", "An empty page opens in")
    load_times = (f"{measure_load_time(url):.2f} s" for url in (page.as_uri(), "data:text/html,"))
    print_row(*usage.format_cells(), f"{page.stat().st_size / 1e6:.1f} MB", *load_times)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

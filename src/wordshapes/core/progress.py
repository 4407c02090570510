"""Reports progress: as a bar in a terminal or a notebook, and as periodic lines in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

from wordshapes.core.errors import log_message

LOG_INTERVAL_SECONDS = 10
# By default, tqdm starts a monitor thread, and a helper process for its lock.
tqdm.monitor_interval = 0
tqdm.set_lock(threading.RLock())


@contextmanager
def show_progress(title: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount, detail="")`, which reports progress toward `total` under `title`."""
    options: dict[str, Any] = {"delay": 0.25}
    columns = " {percentage:3.0f}%|{bar}| {remaining}" if total else " {elapsed}"
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        options = dict.fromkeys(["delay", "mininterval"], LOG_INTERVAL_SECONDS)
        options["file"] = SimpleNamespace(write=_log_bar)
        columns = " {percentage:.0f}%" if total else columns
    options["bar_format"] = f"{{desc}}:{columns}{{postfix}}"

    with tqdm(desc=title, total=total, leave=False, miniters=0, **options) as bar:

        def advance(amount: float, detail: str = "") -> None:
            bar.set_postfix_str(detail, refresh=False)
            bar.update(amount)

        yield advance


def _log_bar(text: str) -> None:
    if line := text.strip():
        log_message(line)

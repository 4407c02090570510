"""Errors that the user can fix, which are reported in one message with no traceback."""

import difflib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class UserError(ValueError):
    """Invalid settings or input. The message names the location, the cause and the fix."""


def log_message(message: str) -> None:
    """Print `message` on standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


def suggest_choice(name: str, choices: Iterable[str]) -> str:
    """Return a hint with the closest match to `name`, or with all `choices` if none is close."""
    names = list(choices)
    if matches := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {matches[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with status 2 on any error, since 1 means a regression. Only a bug has a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        log_message(f"error: {error}")
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)  # The shell's exit status for SIGINT.


def import_extra(module: str, extra: str) -> ModuleType:
    """Import and return `module`, or raise UserError with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(
            f"These settings need the `{extra}` extra, and {module} is not installed. "
            f'Run `pip install ".[{extra}]"` in a clone of wordshapes.'
        ) from None

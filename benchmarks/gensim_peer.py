"""Runs functions that use gensim in a separate environment, for tests and benchmarks.

gensim has no wheel after Python 3.13, so `make test` installs it in .venv-gensim.
"""

import inspect
import os
import pickle
import subprocess
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

ENVIRONMENT = Path(os.environ.get("GENSIM_VENV") or Path(__file__).parents[1] / ".venv-gensim")
PYTHON = ENVIRONMENT.absolute() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
_PROGRAM = """from __future__ import annotations
import pickle, sys
{source}
pickle.dump({name}(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
"""


def call_with_gensim(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`. `function` must import all that it uses in its own body."""
    source = textwrap.dedent(inspect.getsource(function))
    command = [PYTHON, "-c", _PROGRAM.format(source=source, name=function.__name__)]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(arguments)))

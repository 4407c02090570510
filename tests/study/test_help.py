import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from wordshapes.cli.main import COMMANDS, build_app


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_example_on_separate_line(command):
    lines = CliRunner().invoke(build_app(), [command, "--help"]).output.splitlines()
    assert any(line.strip().startswith(f"wordshapes {command} ") for line in lines)


def test_version_option_prints_version():
    assert (
        CliRunner().invoke(build_app(), ["--version"]).output
        == f"wordshapes {version('wordshapes')}\n"
    )


def test_build_app_imports_no_slow_library():
    script = "import sys, wordshapes.cli.main as cli; cli.build_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "torch", "dvc", "pydantic", "matplotlib"} & set(modules)

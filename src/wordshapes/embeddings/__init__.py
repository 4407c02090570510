"""Trained and imported word models. Each shape has a directory, and formats/ has file formats."""

from importlib import import_module
from types import ModuleType

from wordshapes.core.extensions import get_extension_paths

__path__ += get_extension_paths(__name__)


def __getattr__(name: str) -> ModuleType:
    """Import `exporting` on first access, so that `import wordshapes` is enough to reach it."""
    if name == "exporting":
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

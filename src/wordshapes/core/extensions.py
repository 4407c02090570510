"""Finds the current study, whose extensions/ directory adds modules to this package."""

from pathlib import Path

from wordshapes.core.errors import UserError

PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
PINNED_WHEEL = "vendor/wordshapes-*.whl"


def find_study_root(start: Path) -> Path | None:
    """Return the nearest directory at or above `start` with dvc.yaml and a wordshapes, or None."""
    for directory in start, *start.parents:
        has_code = any(directory.glob(PINNED_WHEEL)) or (directory / "src/wordshapes").is_dir()
        if has_code and (directory / "dvc.yaml").is_file():
            return directory
    return None


def get_study_root() -> Path:
    """Return the root of the study that contains the working directory, or raise UserError."""
    if root := find_study_root(Path.cwd()):
        return root
    raise UserError("this directory is not in a study. `wordshapes init DIR` creates one.")


def get_extension_paths(package_name: str) -> list[str]:
    """Return what to add to the `__path__` of `package_name`, such as extensions/trainers."""
    root = find_study_root(Path.cwd())
    return [str(root.joinpath("extensions", *package_name.split(".")[1:]))] if root else []

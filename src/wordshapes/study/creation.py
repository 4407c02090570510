"""Creates a study: its settings, its pipeline, its workflow and a pinned wordshapes."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.storage.files import list_files, write_files
from wordshapes.study.pin import TEMPLATE_DIRECTORY, build_constraints, build_wheel, compute_version
from wordshapes.study.references import OPTIONAL_MARKER

STUDY_TEMPLATE = Path(__file__).with_name("template")
ORIGINALS_FILE = "study.json"  # In the wheel's metadata: the generated files, unedited.
OPTIONAL_DEPENDENCY = re.compile(rf"^( +)(- .* {OPTIONAL_MARKER})$", re.MULTILINE)
_SHARED_FILES = [".dvcignore", ".gitattributes", ".gitignore", ".python-version", "dvc.yaml"]
_SHARED_FILES += ["plots/templates/curves.vl.json", "plots/templates/loss.vl.json"]


def list_presets() -> dict[str, Path]:
    """Return the path of each preset's params.yaml, by name."""
    presets = {path.stem: path for path in sorted((TEMPLATE_DIRECTORY / "presets").glob("*.yaml"))}
    return {"starter": TEMPLATE_DIRECTORY / "params.yaml", **presets}


def create_study(study: Path, preset: str = "starter") -> None:
    """Write `preset` to the directory `study`, inside an enclosing repository if there is one."""
    if preset not in (presets := list_presets()):
        raise UserError(f"there is no preset {preset!r}. {suggest_choice(preset, presets)}")
    if not shutil.which("git"):
        raise UserError("a study is a git repository, and git is not installed.")
    study, git_root = study.resolve(), find_git_root(study)
    params = presets[preset].read_bytes()
    files = render_study_files(study, b"init_from" in params) | {"params.yaml": params}
    if b"data/samples" in files["params.yaml"]:
        samples = list_files(TEMPLATE_DIRECTORY / "data/samples")
        files |= {
            file.relative_to(TEMPLATE_DIRECTORY).as_posix(): file.read_bytes() for file in samples
        }
    ancestors = (path for path in (study, *study.parents) if path.is_relative_to(git_root))
    if not any((path / ".dvc").is_dir() for path in ancestors):
        files[".dvc/config"] = (TEMPLATE_DIRECTORY / ".dvc/config").read_bytes()
    for name in "params.yaml", *files:
        if (path := (study / name).resolve()).exists():
            raise UserError(f"{path} exists already. Name a new directory, or a new subdirectory.")

    write_files(study, files)
    if not (git_root / ".git").exists():
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=study, check=True)


def find_git_root(study: Path) -> Path:
    """Return the root of the git repository that would track `study`, or else `study` itself."""
    study = study.resolve()
    root = next((path for path in (study, *study.parents) if (path / ".git").exists()), study)
    command = ["git", "check-ignore", "--quiet", str(study / "params.yaml")]
    return study if root == study or not subprocess.run(command, cwd=root).returncode else root


def render_study_files(study: Path, has_references: bool = False) -> dict[str, bytes]:
    """Return the files that `init` writes and `upgrade` updates, by their paths from `study`.

    Unless `has_references` is set, the optional dependencies of dvc.yaml are commented out.
    """
    directory = study.resolve().relative_to(find_git_root(study))
    workflow = "-".join(["metrics", *directory.parts])
    templates = {
        "README.md": "README.md",
        "Makefile": "Makefile",
        "requirements.txt": "requirements.txt",
        "extensions/README.md": "extensions.md",
        f"{'../' * len(directory.parts)}.github/workflows/{workflow}.yml": "workflow.yml",
    }
    values = {"VERSION": compute_version(), "DIRECTORY": directory.as_posix(), "NAME": workflow}
    texts = {
        name: re.sub(
            "<([A-Z]+)>", lambda key: values[key[1]], (STUDY_TEMPLATE / source).read_text("utf-8")
        )
        for name, source in templates.items()
    }
    texts |= {name: (TEMPLATE_DIRECTORY / name).read_text("utf-8") for name in _SHARED_FILES}
    texts["dvc.yaml"] = texts["dvc.yaml"].replace(
        "[stages, src/wordshapes,", "[vendor, extensions,"
    )
    if not has_references:
        texts["dvc.yaml"] = OPTIONAL_DEPENDENCY.sub(r"\1# \2", texts["dvc.yaml"])
    texts["constraints.txt"] = build_constraints()
    name, wheel = build_wheel({ORIGINALS_FILE: json.dumps(texts).encode()})
    return {name: text.encode() for name, text in texts.items()} | {f"vendor/{name}": wheel}

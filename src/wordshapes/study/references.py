"""The optional references of params.yaml, `init_from` and `corpus`, which DVC cannot look up."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.core.settings import Params

REFERENCES_DIRECTORY = Path("data/.references")
OPTIONAL_MARKER = "# optional"  # It ends each line of dvc.yaml that only a reference needs.


def list_sources(params: Params, name: str) -> list[str]:
    """Return the `init_from` of the model `name`, then that model's, and so on, until a repeat."""
    sources: list[str] = []
    while isinstance(entry := params["models"].get(name), dict) and entry.get("init_from"):
        if (name := str(entry["init_from"])) in sources:
            break
        sources.append(name)
    return sources


def list_references(params: Params, group: str = "") -> dict[Path, list[Path]]:
    """Map each file of data/.references/`group` to the outputs whose digest it holds."""
    models, references = params["models"], {}

    def list_outputs(corpus: str | None, *stages: str) -> list[Path]:
        return [Path("data/corpora", str(corpus), stage) for stage in stages if corpus]

    for name, entry in params["imports"].items():
        references[f"corpora/imports.{name}"] = list_outputs(entry.get("corpus"), "vocab")
    for name, entry in params["contrasts"].items():
        corpus = entry.get("corpus") or models.get(entry["model"], {}).get("corpus")
        references[f"corpora/contrasts.{name}"] = list_outputs(corpus, "tokens")
    for name in models:
        paths = references[f"models/{name}"] = []
        for source in list_sources(params, name):
            if source in models:  # Its inputs determine it, and it may not be trained yet.
                paths += list_outputs(models[source]["corpus"], "vocab", "subsample")
            else:
                paths.append(REFERENCES_DIRECTORY / "imports" / source)
    return {REFERENCES_DIRECTORY / k: v for k, v in references.items() if k.startswith(group)}


def check_reference_dependencies(params: Params, deps: Mapping[str | None, list[Path]]) -> None:
    """Raise UserError if `deps`, by stage command, lack one that a reference in `params` needs."""
    for file, paths in list_references(params).items():
        inputs = set(deps.get(f"references {file.parent.name}", []))
        is_used = any(file in stage_deps for stage_deps in deps.values())
        if any(not is_used or inputs.isdisjoint(path.parents) for path in paths):
            raise UserError(
                "`init_from` and an import's `corpus` need more dependencies. Uncomment the lines "
                f"of dvc.yaml that end in `{OPTIONAL_MARKER}`, and run `dvc repro` again."
            )


def find_model_reference_errors(params: Params, section: str, name: str) -> Iterator[str]:
    """Yield the errors in `init_from` and `model` of the entry `name` of `section` in `params`."""
    entry, names = (
        params[section][name],
        [*map(str, params["models"]), *map(str, params["imports"])],
    )
    for key in "init_from", "model":
        if (target := entry.get(key)) is not None and target not in names:
            hint = suggest_choice(target, names)
            yield f"{key}: there is no {target!r} under models or imports. {hint}"
    if entry.get("model") in params["imports"] and not entry.get("corpus"):
        yield "corpus: this setting is required, since `model` is an import."
    if section == "models" and name in (sources := list_sources(params, name)):
        yield f"init_from: the models form a cycle: {' -> '.join([name, *sources])}."

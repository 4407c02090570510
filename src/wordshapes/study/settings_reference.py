"""Generates the reference page of params.yaml from the Settings classes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wordshapes.core.sections import SECTIONS
from wordshapes.core.settings import Settings
from wordshapes.report.settings import ReportSettings
from wordshapes.study.settings import CheckSettings
from wordshapes.study.validation import load_entry_type
from wordshapes.training.registry import MODEL_SETTINGS, TRAINERS

Schema = dict[str, Any]
Row = tuple[str, str, str, str]
COLUMNS = ("Key", "Value", "Default", "Meaning")

INTRODUCTION = """# Settings

<!-- Printed by `wordshapes settings`. -->

`params.yaml` has a `seed` and the sections below. Any of them may be left out. The seed is a
non-negative integer, by default 0, that initializes the random numbers of training. Each section
except `report` and `check` holds named entries.

- A name matches `[a-z][a-z0-9_-]*` and is not `null`, `true` or `false`. A model and an import
  cannot share one, and a benchmark is not called `spearman`, `coverage`, `spearman_known`,
  `coverage_known` or `layer`.
- A `path` is relative to the study. A download's files are in `data/raw/<name>/`.
- Write each entry out in full. `dvc exp run -S` does not keep YAML anchors.
- The `settings` stage checks the whole file before anything else runs."""

ENVIRONMENT = """## Environment

These are not in `params.yaml`, so changing one reruns no stage.

| Variable | Meaning | Default |
|---|---|---|
| `WORDSHAPES_DEVICE` | A torch device, such as `cpu` or `cuda:1`. | the best one present |
| `WORDSHAPES_THREADS` | Threads to use. | the cores that the process may use |
| `WORDSHAPES_CLUSTER` | A Dask scheduler's address, such as `tcp://head:8786`. | none |
| `WORDSHAPES_MEMORY` | Gigabytes above which a working array spills to disk. | 1.5 |
| `WORDSHAPES_DOWNLOADS` | The download cache, with files named by sha256. | in the user's cache |
| `WORDSHAPES_CHECKPOINTS` | Where long stages keep checkpoints. | `.checkpoints` |"""


def render_settings_reference() -> str:
    """Return every key with its type, default and meaning, as Markdown."""
    parts = [INTRODUCTION]
    for section in SECTIONS:
        is_class = isinstance(entry := load_entry_type(section), type)
        parts += [
            f"## `{section}`",
            _format_table(COLUMNS, _list_rows(entry)) if is_class else _format_models_table(),
        ]
    parts += ["## `report`", _format_table(COLUMNS, _list_rows(ReportSettings))]
    parts += ["## `check`", _format_table(COLUMNS, _list_rows(CheckSettings)), ENVIRONMENT]
    return "\n\n".join(parts)


def _format_models_table() -> str:
    """Kinds that give a key the same meaning and default share one row."""
    kinds_by_key: dict[str, dict[Row, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kind in TRAINERS.list_kinds():
        for row in _list_rows(MODEL_SETTINGS.load_class(kind)):
            kinds_by_key[row[0]][row].append(kind)
    rows = [
        (key, "all" if kinds == TRAINERS.list_kinds() else ", ".join(kinds), *cells)
        for variants in kinds_by_key.values()
        for (key, *cells), kinds in variants.items()
    ]
    return _format_table(("Key", "Kinds", *COLUMNS[1:]), rows)


def _list_rows(entry: type[Settings]) -> Iterator[Row]:
    root_schema = entry.model_json_schema()

    def list_schema_rows(schema: Schema, prefix: str) -> Iterator[Row]:
        for key, field in schema["properties"].items():
            default = "required" if key in schema.get("required", ()) else _format_default(field)
            yield (
                f"`{prefix}{key}`",
                _format_type(field),
                default,
                " ".join(field["description"].split()),
            )
            value_schema = field.get("additionalProperties", {})
            if reference := field.get("$ref") or value_schema.get("$ref"):
                nested_schema = root_schema["$defs"][reference.rpartition("/")[2]]
                if not nested_schema["properties"].keys() <= schema["properties"].keys():
                    yield from list_schema_rows(
                        nested_schema, f"{prefix}{key}.{'<name>.' if value_schema else ''}"
                    )

    return list_schema_rows(root_schema, "")


def _format_default(field: Schema) -> str:
    value = field.get("default")
    if value in (None, ""):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _format_type(field: Schema) -> str:
    match field:
        case {"anyOf": options}:
            return " or ".join(
                _format_type(option) for option in options if option != {"type": "null"}
            )
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices)
        case {"const": choice}:
            return f"`{choice}`"
        case {"type": "integer" | "number" as number}:
            operators = {
                "minimum": "≥",
                "exclusiveMinimum": ">",
                "maximum": "≤",
                "exclusiveMaximum": "<",
            }
            bounds = [
                f"{operator} {field[bound]}"
                for bound, operator in operators.items()
                if bound in field
            ]
            return f"{number} {', '.join(bounds)}".strip()
    names = {"string": "text", "boolean": "`true`, `false`", "array": "list"}
    return field.get("format") or names.get(field.get("type", ""), "keys")


def _format_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (columns, *rows)]
    lines.insert(1, " | ".join("---" for _ in columns))
    return "\n".join(f"| {line} |" for line in lines)

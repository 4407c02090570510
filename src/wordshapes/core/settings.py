"""Typed settings, and errors that name the key's path in params.yaml."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from wordshapes.core.errors import UserError, suggest_choice


class Settings(BaseModel):
    """One entry of params.yaml. A field's docstring is its row in the settings reference."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                hint = suggest_choice(str(key), cls.model_fields)
                context = {
                    "key": key,
                    "hint": "Put a space after `:`." if ":" in str(key) else hint,
                }
                raise PydanticCustomError("unknown_key", "no such setting. {hint}", context)
        return values


def _check_distinct_seeds(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError(f"should list each seed once, not {seeds}.")
    return seeds


Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), AfterValidator(_check_distinct_seeds)]


def parse_settings[T](settings_type: type[T], values: Any, key_path: str = "") -> T:
    """Return `values` as `settings_type`, or raise UserError that names `key_path`."""
    try:
        return TypeAdapter(settings_type).validate_python(values)
    except ValidationError as error:
        raise UserError(
            "\n".join(_format_error(item, key_path) for item in error.errors())
        ) from None


def parse_seed(seed: Any) -> int:
    """Return `seed` as a non-negative integer, or raise UserError."""
    return parse_settings(NonNegativeInt, seed, "seed")


def _format_error(error: ErrorDetails, key_path: str) -> str:
    context = error.get("ctx", {})
    path = [key_path, *error["loc"], context.get("key", "")]
    match error["type"]:
        case "literal_error":
            choices = re.findall(r"'([^']*)'", context["expected"])
            message = (
                f"{error['input']!r} is not valid. {suggest_choice(str(error['input']), choices)}"
            )
        case "missing":
            message = "this setting is required."
        case "unknown_key" | "value_error":
            message = error["msg"].removeprefix("Value error, ")
        case _:
            message = f"{error['msg'].replace('Input should', 'should')}, not {error['input']!r}."
    return f"{'.'.join(str(part) for part in path if part != '')}: {message}".removeprefix(": ")


class _Loader(yaml.BaseLoader):
    """Leaves scalars as strings for pydantic: YAML 1.1 would misread `1e-05` and `no`."""


_NULL = "tag:yaml.org,2002:null"
_Loader.add_implicit_resolver(_NULL, re.compile(r"^(~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_Loader.add_constructor(_NULL, lambda loader, node: None)


class Params(dict[str, Any]):
    """The unvalidated contents of a params.yaml. A missing seed or section has its default."""

    def __missing__(self, key: str) -> Any:
        return "0" if key == "seed" else {}


def parse_params(text: str | bytes) -> Params:
    """Return the sections of the YAML `text`, with every scalar as a string."""
    try:
        contents = yaml.load(text, _Loader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"params.yaml is not valid YAML: {error}") from None
    if not isinstance(contents, dict):
        raise UserError("params.yaml should hold sections, such as `corpora:` and `models:`.")
    return Params(contents)


def read_params(path: Path = Path("params.yaml")) -> Params:
    """Return the sections of the params.yaml at `path`."""
    return parse_params(path.read_bytes())

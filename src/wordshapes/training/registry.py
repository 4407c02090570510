"""The kinds of model. Each is a directory of trainers/, or a module of extensions/trainers/."""

from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.core.registry import Registry
from wordshapes.core.settings import parse_settings
from wordshapes.training.settings import ModelSettings

MODEL_SETTINGS = Registry(
    "kind of model",
    "wordshapes.trainers.{kind}.settings:{kind}Settings",
    "wordshapes.trainers.{kind}:{kind}Settings",
)
TRAINERS = Registry(
    "kind of model",
    "wordshapes.trainers.{kind}.trainer:{kind}Trainer",
    "wordshapes.trainers.{kind}:{kind}Trainer",
)


def parse_model_settings(values: Any, key_path: str = "") -> ModelSettings:
    """Return `values`, the entry of `models` at `key_path`, as the settings of its kind."""
    kind = str(values.get("kind", "") if isinstance(values, dict) else "")
    try:
        settings_class = MODEL_SETTINGS.load_class(kind)
    except UserError as error:
        raise UserError(f"{key_path}.kind: {error}".removeprefix(".")) from None
    return parse_settings(settings_class, values, key_path)

"""Loads a saved model. The shape `boxes`, for example, is the class `Boxes` in boxes/model.py."""

from os import PathLike
from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.registry import Registry
from wordshapes.embeddings.model import Model
from wordshapes.storage.serialization import SavedModel

SHAPES = Registry("shape", "wordshapes.embeddings.{kind}.model:{kind}")


def load_model(directory: str | PathLike[str]) -> Model:
    """Return the word model saved in `directory`."""
    return restore_model(SavedModel.read(Path(directory)), str(directory))


def restore_model(saved: SavedModel, source: str = "The directory") -> Model:
    """Return `saved` as an instance of its shape's class. Error messages name `source`."""
    if (shape := str(saved.info.get("shape"))) not in (shapes := SHAPES.list_kinds()):
        raise UserError(f"{source} holds a {shape}, not a word model of {' or '.join(shapes)}.")
    return SHAPES.load_class(shape)(saved)

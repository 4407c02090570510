"""Reads pretrained vectors or boxes in one of the file formats of formats/."""

from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.embeddings.formats import (
    fasttext,
    projector,
    static,
    text,
    word2box,
    word2vec_binary,
)
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.archives import InputFile, open_file
from wordshapes.storage.serialization import SavedModel, get_provenance

_FILE_READERS = {
    "word2vec": text.read_text_vectors,
    "glove": text.read_text_vectors,
    "word2vec-binary": word2vec_binary.read_binary,
    "fasttext": fasttext.read_fasttext,
}
_DIRECTORY_READERS = {
    "projector": projector.read_projector,
    "word2box": word2box.read_checkpoint,
    "static": static.read_static_model,
}


def read_import(settings: ImportSettings) -> SavedModel:
    """Return the model at `settings.path`, with its import settings and provenance."""
    format = settings.format or detect_directory_format(settings.path)
    if format in _DIRECTORY_READERS:
        saved = _DIRECTORY_READERS[format](settings)
    else:
        with open_file(settings.path, settings.member) as file:
            saved = _FILE_READERS[format or _detect_format(file)](file, settings)
    return add_import_metadata(saved, settings)


def add_import_metadata(saved: SavedModel, settings: ImportSettings) -> SavedModel:
    """Return `saved`, which was read with `settings`, with the metadata that every model has."""
    if not saved.info["words"]:
        raise UserError(f"{settings.path} holds no words.")
    metadata: dict[str, object] = {
        "kind": "import",
        "settings": settings.model_dump(mode="json", exclude_defaults=True, exclude={"corpus"}),
        "tokenize": None,
        "made_with": get_provenance("cpu", "float32"),
        "loss": [],
    }
    return SavedModel(metadata | saved.info, saved.tensors)


def detect_directory_format(path: Path) -> str | None:
    """Return the format of the directory `path`, or None if `path` is not a directory."""
    if not path.is_dir():
        return None
    if (path / "vectors.tsv").exists():
        return "projector"
    if static.find_static_weights(path):
        return "static"
    return "transformer" if (path / "config.json").exists() else "projector"


def _detect_format(file: InputFile) -> str:
    if fasttext.is_fasttext(file):
        return "fasttext"
    return "word2vec-binary" if ".bin" in file.path.suffixes else "word2vec"

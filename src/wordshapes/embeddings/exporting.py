"""Writes a model's vectors in one of the file formats of formats/."""

import re
from collections import Counter
from os import PathLike
from pathlib import Path

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.embeddings.formats import projector, static, text, word2vec_binary
from wordshapes.embeddings.model import Model
from wordshapes.storage.user_files import write_user_files

# From encoded words and their vectors, to the content of one file or of a directory's files.
_FILE_ENCODERS = {
    "word2vec": text.encode_word2vec,
    "word2vec-binary": word2vec_binary.encode_binary,
    "glove": text.encode_glove,
}
_DIRECTORY_ENCODERS = {"projector": projector.encode_projector}
FORMATS = (*_FILE_ENCODERS, *_DIRECTORY_ENCODERS, "sentence-transformers")


def export_model(
    model: Model,
    path: str | PathLike[str],
    format: str | None = None,
    *,
    boxes: str | None = None,
    underscores: bool = False,
    force: bool = False,
) -> None:
    """Write `model` to `path` in `format`: by default word2vec's text, or its binary for `.bin`.

    `boxes` selects the vectors of a box model, `underscores` writes `_` for whitespace in words,
    and `force` allows replacing a file that has different content.
    """
    path = Path(path)
    format = format or ("word2vec-binary" if ".bin" in path.suffixes else "word2vec")
    if format not in FORMATS:
        raise UserError(f"{format!r} is not a format. {suggest_choice(format, FORMATS)}")
    if format == "sentence-transformers":
        files = static.encode_static_model(model)
        return write_user_files({path / name: content for name, content in files.items()}, force)
    vectors = model.to_export(boxes)
    words = _encode_words(model.words, format, underscores)
    if format in _DIRECTORY_ENCODERS:
        contents = _DIRECTORY_ENCODERS[format](words, vectors)
        write_user_files({path / name: content for name, content in contents.items()}, force)
    elif path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip"):
        raise UserError(f"{path} has an archive's extension. Export to an uncompressed file.")
    else:
        write_user_files({path: _FILE_ENCODERS[format](words, vectors)}, force)
    return None


def _encode_words(words: list[str], format: str, underscores: bool) -> list[bytes]:
    separator = re.compile(r"[\t\n\r]" if format == "projector" else r"[ \t\n\r]")
    if underscores:
        words = [separator.sub("_", word) for word in words]
        [(word, count)] = Counter(words).most_common(1)
        if count > 1:
            raise UserError(f"With --underscores, two words would both be {word!r}.")
    if word := next(filter(separator.search, words), ""):
        raise UserError(
            f"The {format} format cannot store the whitespace in {word!r}. "
            "Pass --underscores to write _ instead."
        )
    return [word.encode() for word in words]

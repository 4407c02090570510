"""The data of a word model: its words, their shapes and its resamples, with lookup and saving."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.readonly import ReadOnlyList, view_read_only
from wordshapes.embeddings.stability import extract_resamples
from wordshapes.embeddings.vocabulary import MISSING, Vocabulary, to_word_list
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import INFO_FILE, SavedModel
from wordshapes.storage.user_files import write_user_files

# Metadata of file managers, and the temporary files of an interrupted `save`.
_IGNORED_FILES = ".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".directory", ".partial-*"


class ShapeTable:
    """A table of V words. A word's shape is its concatenated rows of `tables`: `width` numbers."""

    tables: ClassVar[tuple[str, ...]]  # Names of the saved tensors that have one row per word.
    can_compose: ClassVar[bool] = False  # Whether `look_up` accepts out-of-vocabulary words.

    def __init__(self, saved: SavedModel) -> None:
        saved = _drop_zero_rows(saved, self.tables)
        self.saved = SavedModel(
            saved.info | {"words": ReadOnlyList(saved.info["words"])},
            {name: view_read_only(tensor) for name, tensor in saved.tensors.items()},
        )
        self.vocabulary = Vocabulary(self.words, saved.info.get("tokenize"))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only `saved`: the caches hold closures, and `__init__` makes data read-only."""
        return type(self), (self.saved,)

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return isinstance(word, str) and MISSING not in self.vocabulary.find_rows([word])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.words):,} words, {self.dim} dimensions>"

    def __getitem__(self, word: str) -> Any:
        return self.look_up([word])[0]

    @property
    def words(self) -> list[str]:
        return self.saved.info["words"]

    @property
    def counts(self) -> np.ndarray | None:
        return self.saved.tensors.get("counts")

    @property
    def dim(self) -> int:
        return self.saved.tensors[self.tables[0]].shape[1]

    @cached_property
    def shapes(self) -> np.ndarray:
        """The (V, width) shapes, in the order of `words`."""
        tensors = [self.saved.tensors[name] for name in self.tables]
        return view_read_only(np.hstack(tensors)) if len(tensors) > 1 else tensors[0]

    @cached_property
    def resamples(self) -> list[Self]:
        """The models trained on bootstrap samples of the documents, or an empty list."""
        return list(map(type(self), extract_resamples(self.saved)))

    def knows(self, words: Iterable[str]) -> np.ndarray:
        """Return a Boolean mask of the `words` for which `look_up` can return a shape."""
        return self.vocabulary.find_rows(words) != MISSING

    def composed(self, words: Iterable[str]) -> list[str]:
        """Return the out-of-vocabulary `words` for which `look_up` composes a shape."""
        words = to_word_list(words)
        is_missing = self.vocabulary.find_rows(words) == MISSING
        return list(compress(words, self.knows(words) & is_missing))

    def look_up(self, words: Iterable[str]) -> np.ndarray:
        """Return the (n, width) shapes of `words`, or raise UnknownWordError."""
        rows = self.vocabulary.get_rows(words)
        return np.hstack([self.saved.tensors[name][rows] for name in self.tables])

    def save(self, directory: str | PathLike[str]) -> None:
        """Write the model to `directory`, which must be new, empty or hold only a saved model."""
        directory = Path(directory)
        files = {directory / name: [content] for name, content in self.saved.serialize().items()}
        existing_paths = {
            path for path in directory.glob("*") if not any(map(path.match, _IGNORED_FILES))
        }
        # A symlink may point into a cache, such as DVC's, whose files other models also use.
        is_replaceable = existing_paths <= files.keys() and not any(
            map(Path.is_symlink, existing_paths)
        )
        if existing_paths and not (is_replaceable and _is_model_directory(directory)):
            raise UserError(f"{directory} holds other files. Save to a new or empty directory.")
        write_user_files(files, force=True)

    def _select_resamples(self, words: list[str]) -> list[Self]:
        if not self.resamples:
            raise UserError("The model has no resamples. Train it with, say, `resamples: 10`.")
        return [model for model in self.resamples if model.knows(words).all()]


def _drop_zero_rows(saved: SavedModel, table_names: tuple[str, ...]) -> SavedModel:
    """Remove the words whose rows are all zeros, which other tools write for a missing vector."""
    words = saved.info["words"]
    tables = {name: saved.tensors[name] for name in saved.tensors.keys() & {*table_names, "counts"}}
    if set(table_names) - set(tables) or any(len(rows) != len(words) for rows in tables.values()):
        raise UserError("The model is damaged: it does not have one row for each word.")
    is_nonzero = np.any([tables[name].any(axis=1) for name in table_names], axis=0)
    if is_nonzero.all():
        return saved
    tensors = saved.tensors | {name: rows[is_nonzero] for name, rows in tables.items()}
    return SavedModel(saved.info | {"words": list(compress(words, is_nonzero))}, tensors)


def _is_model_directory(directory: Path) -> bool:
    """Check only the info file, so that a model with corrupt tensors can be replaced."""
    with suppress(UserError, OSError):
        info = read_json(directory / INFO_FILE)
        return isinstance(info, dict) and info.keys() >= {"format", "shape", "words"}
    return False

"""Checkpoints of the Word2Box reference implementation (github.com/iesl/word2box)."""

import pickle
from pathlib import Path

import numpy as np

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.text import read_lines
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel

_CENTER_KEY = "embeddings_word.weight"  # (V, 2 * dim)
_CONTEXT_KEY = "embedding_context.weight"  # In vector models, this key starts with "embeddings_".
_SOFTPLUS_BETA = 10  # A DeltaBoxTensor's side lengths are the softplus of its second half.
_SPECIAL_TOKENS = {"<pad>", "<eos>"}  # Their rows are never trained.


def read_checkpoint(settings: ImportSettings) -> SavedModel:
    """Return the center words' boxes from the checkpoint and vocabulary in `settings.path`."""
    directory = settings.path
    if not directory.is_dir():
        raise UserError(f"{directory}: expected the directory of a checkpoint and its vocabulary.")
    words, counts = _read_vocabulary(directory, settings.encoding)
    lower, upper = _read_corners(settings)
    if len(lower) != len(words):
        raise UserError(
            f"{directory}: the checkpoint has {len(lower):,} boxes, "
            f"but the vocabulary has {len(words):,} words."
        )
    tensors = {"lower": lower, "upper": upper}
    if counts:
        tensors["counts"] = np.array([counts.get(word, 0) for word in words], dtype=np.int64)
    rows = [i for i, word in enumerate(words) if word not in _SPECIAL_TOKENS][: settings.max_words]
    info = settings.model_dump(include={"intersection_temperature", "volume_sharpness"})
    info |= {"shape": "boxes", "words": [words[row] for row in rows]}
    return SavedModel(info, {name: tensor[rows] for name, tensor in tensors.items()})


def _read_corners(settings: ImportSettings) -> tuple[np.ndarray, np.ndarray]:
    import torch  # Slow to import, and no other format needs it.

    directory, name = settings.path, settings.checkpoint
    if not (path := directory / name).is_file():
        hint = suggest_choice(name, sorted(file.name for file in directory.iterdir()))
        raise UserError(f"{directory} has no {name}. Set `checkpoint` to the file's name. {hint}")
    try:
        # `weights_only` unpickles only tensors, so no code in the file can run.
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError:
        raise UserError(f"{path} is corrupt, or contains objects other than tensors.") from None
    if not isinstance(state, dict) or not {_CENTER_KEY, _CONTEXT_KEY} <= state.keys():
        raise UserError(f"{path} is not the checkpoint of a box model.")
    table = state[_CENTER_KEY].detach().float()
    if table.ndim != 2 or table.shape[1] % 2 or not table.isfinite().all():
        raise UserError(f"{path}: {_CENTER_KEY} should have two finite corners in each row.")
    lower, upper = table.chunk(2, dim=1)
    if settings.box_type == "DeltaBoxTensor":
        upper = lower + torch.nn.functional.softplus(upper, beta=_SOFTPLUS_BETA)
    return lower.numpy(), upper.numpy()


def _read_vocabulary(directory: Path, encoding: str) -> tuple[list[str], dict[str, int]]:
    """Return the words in id order, and any counts. Prefer vocab.tsv, as the reference does."""
    if (path := directory / "vocab.tsv").is_file():
        rows = []
        for line_number, line in enumerate(read_lines(path, encoding)[1:], start=2):
            word, _, count = line.rstrip().rpartition("\t")
            if word and count.isdecimal():
                rows.append((word, int(count)))
            elif line.strip():
                raise UserError(f"{path}, line {line_number}: expected a word, a tab and a count.")
        return [word for word, _ in rows], dict(rows)
    if not (path := directory / "vocab_stoi.json").is_file():
        raise UserError(f"{directory} needs the model's vocab_stoi.json or vocab.tsv.")
    ids = _read_integer_map(path)
    if sorted(ids.values()) != list(range(len(ids))):
        raise UserError(f"{path}: the ids should be consecutive integers from 0.")
    counts_path = directory / "vocab_freq.json"
    counts = _read_integer_map(counts_path) if counts_path.is_file() else {}
    return sorted(ids, key=ids.__getitem__), counts


def _read_integer_map(path: Path) -> dict[str, int]:
    mapping = read_json(path)
    if not isinstance(mapping, dict) or not all(isinstance(n, int) for n in mapping.values()):
        raise UserError(f"{path} should map each word to an integer.")
    return mapping

"""A model from the Hugging Face hub: its configuration, its tokenizer and one set of weights."""

import shutil
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError
from huggingface_hub.utils import disable_progress_bars

from wordshapes.core.errors import UserError
from wordshapes.storage.files import write_json

_METADATA_PATTERNS = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "0_StaticEmbedding/*.json"]
# In order of preference. sentence-transformers may keep a static model in a subdirectory.
_WEIGHT_PATTERNS = [
    "model*.safetensors",
    "0_StaticEmbedding/model.safetensors",
    "pytorch_model*.bin",
]
_IGNORED_PATTERNS = ["[!0]*/*", "0[!_]*/*", "0_[!S]*/*"]  # the other subdirectories


def download_hub_model(model: str, revision: str | None, directory: Path) -> None:
    """Copy `model` at `revision` to `directory`, without the hub cache's timestamped metadata."""
    if not sys.stderr.isatty():
        disable_progress_bars()
    commit, metadata_files = _fetch_files(model, revision, _METADATA_PATTERNS)
    for pattern in _WEIGHT_PATTERNS:
        if weight_files := _fetch_files(model, commit, [pattern])[1]:
            for file in metadata_files + weight_files:
                shutil.copyfile(file, directory / file.name)
            # A probe uses this file to download its model outside the study.
            return write_json(directory / "from-hub.json", {"id": model, "revision": commit})
    raise UserError(f"{model}: this hub model has no weights that transformers can read.")


def _fetch_files(model: str, revision: str | None, patterns: list[str]) -> tuple[str, list[Path]]:
    """Return the commit that `revision` resolves to, and the files that match `patterns`."""
    try:
        options: dict = {"allow_patterns": patterns, "ignore_patterns": _IGNORED_PATTERNS}
        snapshot = Path(snapshot_download(model, revision=revision, **options))
    except GatedRepoError:
        raise UserError(
            f"{model}: this model is gated. Accept its terms on its hub page, and log in "
            "with `hf auth login` or set HF_TOKEN."
        ) from None
    except Exception as error:  # The hub's client propagates the errors of several HTTP libraries.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"{model}: the download from the model hub failed ({cause}). Check the network, `hub` "
            "and `revision`, and run the stage again. A private model needs `hf auth login`."
        ) from None
    # The snapshot directory may contain files from other programs, or may not exist.
    return snapshot.name, [file for pattern in patterns for file in snapshot.glob(pattern)]

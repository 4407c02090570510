"""Loads and inspects the files of a transformers model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from wordshapes.core.errors import UserError
from wordshapes.encoders.settings import EncoderSettings


def load_tokenizer(settings: EncoderSettings) -> Any:
    """Return the tokenizer at `settings.path`."""
    tokenizer = load_pretrained(transformers.AutoTokenizer, settings)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{settings.path} lacks its tokenizer's files, such as tokenizer.json.")
    return tokenizer


def find_start_ids(tokenizer: Any, config: Any) -> list[Any]:
    """Return the id of a causal model's start token in `tokenizer` or `config`, if it has one."""
    ids = tokenizer.bos_token_id, getattr(config, "bos_token_id", None), tokenizer.eos_token_id
    return [token_id for token_id in ids if token_id in tokenizer.all_special_ids][:1]


def get_max_length(model: Any, tokenizer: Any) -> int:
    """Return the most tokens that `model` and `tokenizer` accept, including special tokens."""
    # RoBERTa's position ids start at its padding id plus 1.
    padding_id = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    first_position = 0 if padding_id is None else padding_id + 1
    position_count = getattr(model.config, "max_position_embeddings", 0) - first_position
    return min(tokenizer.model_max_length, position_count if position_count > 0 else 512)


def find_blocks(model: Any, block_count: int) -> torch.nn.ModuleList | None:
    """Return the list of the `block_count` blocks of `model`, or None if it has no such list."""
    module_lists = (m for m in model.modules() if isinstance(m, torch.nn.ModuleList))
    return next((modules for modules in module_lists if len(modules) == block_count), None)


def load_pretrained(auto_class: Any, settings: EncoderSettings, **options: Any) -> Any:
    """Return `auto_class.from_pretrained` of `settings.path` with `options`, or raise UserError."""
    path = settings.path.as_posix()
    try:
        with _suppress_logging():
            return auto_class.from_pretrained(path, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        hint = str(error).strip().splitlines()[0]
        if "trust_remote_code" in str(error):
            hint = "it needs code from its own repository, which wordshapes never runs."
        raise UserError(f"{settings.path} does not load as a transformers model: {hint}") from None


@contextmanager
def _suppress_logging() -> Iterator[None]:
    """Disable the progress bar, and the warning about unused task heads."""
    logging = transformers.logging
    verbosity, has_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bar:
            logging.enable_progress_bar()

"""Any text model that transformers can load. A word's vector is the mean of its subword tokens'."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import embedding_bag, pad

from wordshapes.compute.torch_runtime import select_precision
from wordshapes.core.errors import UserError
from wordshapes.encoders import pretrained
from wordshapes.encoders.encoder import Encoder, EncoderShape
from wordshapes.encoders.language_model import LanguageModel
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.subwords import SubwordTokenizer, split_windows
from wordshapes.treebank.trees import Sentence


class TransformerEncoder(Encoder):
    @staticmethod
    def read_shape(settings: EncoderSettings) -> EncoderShape:
        config = pretrained.load_pretrained(transformers.AutoConfig, settings).get_text_config()
        if not (hasattr(config, "num_hidden_layers") and hasattr(config, "hidden_size")):
            hint = "It needs `num_hidden_layers` and `hidden_size`."
            raise UserError(f"{settings.path}: a {config.model_type} model is unsupported. {hint}")
        return EncoderShape(config.num_hidden_layers + 1, config.hidden_size)

    def __init__(self, settings: EncoderSettings, device: str) -> None:
        layer_count, self.width = self.read_shape(settings)
        self.layers = settings.select_layers(layer_count)
        self.precision = select_precision(device, settings.precision)
        if is_int8 := self.precision == torch.int8:
            from wordshapes.encoders import int8  # Numba is slow to import.

            int8.check_device(device)

        self._settings, tokenizer = settings, pretrained.load_tokenizer(settings)
        self._subwords = SubwordTokenizer(tokenizer)
        self._model = _load_text_model(settings, torch.float32 if is_int8 else self.precision)
        if settings.start_token and not self._subwords.prefix_ids and self._is_causal(tokenizer):
            # The first position is an attention sink, whose state barely depends on its token.
            self._subwords.prefix_ids = pretrained.find_start_ids(tokenizer, self._model.config)
            self.adds_start_token = bool(self._subwords.prefix_ids)
        self._remove_unused_blocks(layer_count - 1)
        self._model.to(device)

        max_length = pretrained.get_max_length(self._model, tokenizer)
        self._window_size = max_length - len(self._subwords.add_special_tokens([]))
        if is_int8:
            int8.quantize_model(self._model, self)

    def score_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        return self._language_model.score_sentences(sentences)

    @cached_property
    def _language_model(self) -> LanguageModel:
        return LanguageModel(self._settings)

    def count_tokens(self, sentence: Sentence) -> int:
        ids = itertools.chain(*map(self._subwords.encode_word, sentence.words))
        return len(self._subwords.add_special_tokens(list(ids)))

    def encode(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        subwords, device = self._subwords, self._model.device
        rows: list[list[int]] = []
        positions: list[tuple[int, int]] = []  # the row and column of every token, in order
        token_counts: list[int] = []  # per word
        for sentence in sentences:
            ids_by_word = [subwords.encode_word(word) for word in sentence.words]
            token_counts += map(len, ids_by_word)
            ids = list(itertools.chain(*ids_by_word))
            for start, span in split_windows(len(ids), self._window_size):
                positions += ((len(rows), len(subwords.prefix_ids) + i - start) for i in span)
                rows.append(subwords.add_special_tokens(ids[start : start + self._window_size]))

        states = self._compute_states(rows)  # each (rows, columns, width)
        column_count = states[0].shape[1]
        indices = torch.tensor([i * column_count + j for i, j in positions], device=device)
        offsets = torch.tensor([0, *itertools.accumulate(token_counts[:-1])], device=device)
        means = [embedding_bag(indices, states[k].flatten(0, 1), offsets) for k in self.layers]
        # OPT-350m's last layer is narrower. Zero padding preserves distances.
        return torch.stack([pad(mean, (0, self.width - mean.shape[1])) for mean in means])

    def _compute_states(self, rows: list[list[int]]) -> tuple[torch.Tensor, ...]:
        device, max_length = self._model.device, max(map(len, rows))
        lengths = torch.tensor([len(row) for row in rows], device=device)
        ids = torch.tensor([row + [0] * (max_length - len(row)) for row in rows], device=device)
        mask = torch.arange(max_length, device=device) < lengths[:, None]
        output = self._model(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True)
        if "mamba" in self._model.config.model_type:  # It omits layer 0 and repeats the last layer.
            *block_outputs, _, normalized_states = output.hidden_states
            return self._model.get_input_embeddings()(ids), *block_outputs, normalized_states
        return output.hidden_states

    def _is_causal(self, tokenizer: Any) -> bool:
        """Return whether the first position's output is independent of the second token."""
        token_id = len(tokenizer) // 2  # Special tokens are at the ends of a vocabulary.
        first, second = (self._compute_states([[token_id, token_id + n]])[-1][0, 0] for n in (0, 1))
        return bool((first - second).norm() <= 0.01 * first.norm())

    def _remove_unused_blocks(self, block_count: int) -> None:
        """Keep the fewest blocks that leave the last selected layer unchanged on a test input.

        Many models normalize the output of their last block, and so need one more. XLM needs all.
        """
        last_layer = self.layers[-1]
        blocks = pretrained.find_blocks(self._model, block_count)
        if blocks is None or last_layer == block_count:
            return
        rows = [self._subwords.add_special_tokens(self._subwords.encode_word("the") * 2)]
        expected, all_blocks = self._compute_states(rows)[last_layer], list(blocks)
        for length in range(max(last_layer, 1), last_layer + 2):
            del blocks[length:]
            with suppress(IndexError):
                if torch.equal(self._compute_states(rows)[last_layer], expected):
                    return
            blocks.extend(all_blocks[length:])


def _load_text_model(settings: EncoderSettings, precision: torch.dtype) -> Any:
    """Return the submodule that encodes text, in evaluation mode."""
    config = pretrained.load_pretrained(transformers.AutoConfig, settings)
    text_config, missing_keys = config.get_text_config(), set()
    text_config.use_cache = False
    if settings.control == "random_weights":
        # All layers are initialized, so that a layer's weights do not depend on `settings.layers`.
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            model = transformers.AutoModel.from_config(config, trust_remote_code=False)
        model = model.to(precision)
    else:
        options = {"config": config, "dtype": precision, "output_loading_info": True}
        model, loading_info = pretrained.load_pretrained(
            transformers.AutoModel, settings, **options
        )
        missing_keys = {key for key in loading_info["missing_keys"] if "pooler" not in key}

    text_model = model
    if hasattr(model, "encoder") and hasattr(model, "decoder"):
        text_model = model.get_encoder()
    elif text_config is not config:  # a multimodal model
        text_model = model.get_decoder()
    prefix = next(name for name, module in model.named_modules() if module is text_model)
    if missing_weights := sorted(key for key in missing_keys if key.startswith(prefix)):
        raise UserError(
            f"{settings.path}: its weights lack {missing_weights[0]}. Download them again."
        )
    return text_model.eval().requires_grad_(False)

"""A causal or masked transformer with its output head, which scores tokens and sentences."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from threadpoolctl import threadpool_limits
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import explain_out_of_memory, map_parallel
from wordshapes.core.errors import UserError
from wordshapes.core.progress import show_progress
from wordshapes.encoders import pretrained
from wordshapes.encoders.query_batches import (
    Query,
    QueryBatch,
    build_padded_batch,
    build_tree_batch,
    split_by_tokens,
)
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.subwords import SubwordTokenizer

# After the last block's `attention.self`, these masked models process each position separately.
_BERT_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    word_indices: list[int | None]  # for each token; None for a start or end token


@dataclass
class ForwardPass:
    """The options of one call of `LanguageModel.run_batch`, and what that call records."""

    recorded_layers: Collection[int] = ()
    start_layer: int = 0  # The blocks below it are skipped.
    start_states: torch.Tensor | None = None  # (tokens, width), which replace those of that layer
    cache: Any = None  # a key-value cache, which the call extends
    states: dict[int, torch.Tensor] = field(default_factory=dict)  # (tokens, width), by layer


class LanguageModel:
    """It computes in float32, since a score sums rounding errors. Its methods are thread-safe."""

    def __init__(self, settings: EncoderSettings) -> None:
        if settings.kind != "transformer" or settings.control != "none":
            raise UserError("scoring sentences needs `kind: transformer`, without a `control`.")
        self.device = resources.select_device()
        self.batch_tokens = settings.batch_tokens or (1024 if self.device == "cpu" else 4096)
        self.tokenizer = pretrained.load_tokenizer(settings)
        if not self.tokenizer.is_fast:  # Only a fast one maps tokens to words.
            raise UserError(f"{settings.path}: scoring sentences needs a tokenizer.json.")
        self._model, self.is_masked = _load_model_with_head(settings)
        select_fast_kernels(self._model.to(self.device))
        self._max_length = pretrained.get_max_length(self._model.base_model, self.tokenizer)

        subwords, config = SubwordTokenizer(self.tokenizer), self._model.config
        self._prefix_ids, self._suffix_ids = subwords.prefix_ids, subwords.suffix_ids
        if not self.is_masked:
            self._suffix_ids = []
            if settings.start_token and not self._prefix_ids:
                self._prefix_ids = pretrained.find_start_ids(self.tokenizer, config)

        self._thread = threading.local()  # has the options of the thread's current call
        self.blocks = pretrained.find_blocks(
            self._model, config.get_text_config().num_hidden_layers
        )
        first_restricted_module = self._model.get_output_embeddings()
        if self.is_masked and self.blocks and config.model_type in _BERT_MODEL_TYPES:
            first_restricted_module = self.blocks[-1].get_submodule("attention.output")
        first_restricted_module.register_forward_pre_hook(self._select_target_states)
        self._output_lengths: dict[int, int] = {}  # of each block that returns a tuple
        for layer, block in enumerate(self.blocks or ()):
            block.forward = partial(self._run_block, layer, block.forward)
        self.shares_prefixes = not self.is_masked and self._supports_prefix_trees()

    def tokenize_sentence(self, sentence: str) -> Tokens:
        """Return the tokens of `sentence`, with the model's start and end tokens."""
        encoding = self.tokenizer(sentence, add_special_tokens=False, split_special_tokens=True)
        ids = (*self._prefix_ids, *encoding["input_ids"], *self._suffix_ids)
        if not encoding["input_ids"] or not 2 <= len(ids) <= self._max_length:
            raise UserError(
                f"{sentence!r:.60} has {len(encoding['input_ids']):,} tokens. The model needs a "
                f"token to predict, and reads at most {self._max_length:,} with its special tokens."
            )
        prefix, suffix = ([None] * len(part) for part in (self._prefix_ids, self._suffix_ids))
        return Tokens(ids, [*prefix, *encoding.word_ids(), *suffix])

    def build_queries(self, tokens: Tokens, start: int = 0) -> list[Query]:
        """Return the queries whose scores sum to that of `tokens`, from the position `start`."""
        ids, words = tokens
        positions = [i for i in range(start, len(ids)) if words[i] is not None]
        if not self.is_masked:
            return [Query(ids[:-1], tuple((i - 1, ids[i]) for i in positions if i))]
        # A token is masked together with the later tokens of its word (Kauf and Ivanova, 2023).
        mask_id = self.tokenizer.mask_token_id
        return [
            Query(
                tuple(mask_id if j >= i and words[j] == words[i] else t for j, t in enumerate(ids)),
                ((i, ids[i]),),
            )
            for i in positions
        ]

    def build_batch(self, queries: Sequence[Query]) -> QueryBatch:
        """Return `queries` in the cheapest layout that the model supports."""
        return build_tree_batch(queries) if self.shares_prefixes else build_padded_batch(queries)

    @threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
    def score_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        """Return the log probability of each of `sentences`, or its pseudo-log-likelihood."""
        if isinstance(sentences, str):
            raise UserError('Pass a list of sentences, such as ["I ran."].')
        sentence_queries = [self.build_queries(self.tokenize_sentence(s)) for s in sentences]
        queries = sorted({query for group in sentence_queries for query in group})
        # A batch has common prefixes, or one length and so no padding.
        queries_by_length: dict[int, list[Query]] = {}
        for query in queries:
            length = 0 if self.shares_prefixes else len(query.ids)
            queries_by_length.setdefault(length, []).append(query)
        groups = [
            group
            for part in queries_by_length.values()
            for group in split_by_tokens(part, lambda query: len(query.ids), self.batch_tokens)
        ]
        results = map_parallel(lambda group: self.run_batch(self.build_batch(group)), groups)
        scores: dict[Query, float] = {}
        with show_progress("Scoring sentences", len(queries)) as advance:
            for group, group_scores in zip(groups, results, strict=True):
                scores.update(zip(group, group_scores, strict=True))
                advance(len(group))
        return np.array([sum(scores[query] for query in group) for group in sentence_queries])

    @torch.no_grad()
    def run_batch(self, batch: QueryBatch, options: ForwardPass | None = None) -> np.ndarray:
        """Return the score of each query of `batch`, from a forward pass with `options`."""
        query_indices, token_indices, target_ids = np.transpose(
            [
                (number, batch.token_indices[number][position], target_id)
                for number, query in enumerate(batch.queries)
                for position, target_id in query.targets
            ]
        )
        self._thread.target_indices, rows = np.unique(token_indices, return_inverse=True)
        self._thread.options = options = options or ForwardPass()
        inputs: dict[str, Any] = {k: tensor.to(self.device) for k, tensor in batch.inputs.items()}
        if options.cache is not None:
            inputs |= {"cache": options.cache, "use_cache": True}
        with explain_out_of_memory("Lower `batch_tokens`."):
            logits = self._model(**inputs).logits[0]
        # One row at a time stays in the CPU's cache.
        row_groups = logits.split(1 if logits.is_cpu else len(logits))
        normalizers = torch.cat([group.logsumexp(-1) for group in row_groups])
        log_probabilities = (logits[rows, target_ids] - normalizers[rows]).cpu().numpy()
        return np.bincount(query_indices, log_probabilities, len(batch.queries))

    def _select_target_states(self, _: Any, inputs: tuple[torch.Tensor, ...]) -> tuple:
        """Restrict a module's `inputs`, and so all later modules, to the scored positions."""
        return tuple(states.flatten(0, 1)[self._thread.target_indices][None] for states in inputs)

    def _run_block(
        self, layer: int, forward: Callable[..., Any], hidden_states: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Replace the `forward` of the block that reads `layer`, to apply the thread's options."""
        options = self._thread.options
        if layer < options.start_layer:
            length = self._output_lengths.get(layer)
            return (hidden_states, *[None] * (length - 1)) if length else hidden_states
        if layer == options.start_layer and options.start_states is not None:
            hidden_states = options.start_states.view_as(hidden_states)
        if layer in options.recorded_layers:
            options.states[layer] = hidden_states.flatten(0, 1).clone()
        output = forward(hidden_states, *args, **kwargs)
        if isinstance(output, tuple | list):
            self._output_lengths[layer] = len(output)
        return output

    def _supports_prefix_trees(self) -> bool:
        """A tree is wrong for a model with recurrence, local attention or its own positions."""
        window = getattr(self._model.config.get_text_config(), "sliding_window", None)
        if not self._model.is_backend_compatible() or 0 < (window or 0) < self._max_length:
            return False
        first_id = len(self.tokenizer) // 2  # Special tokens are at the ends of a vocabulary.
        queries = [Query((first_id, first_id + n, first_id), ((2, first_id),)) for n in (1, 2)]
        expected = self.run_batch(build_padded_batch(queries))
        try:
            return np.allclose(self.run_batch(build_tree_batch(queries)), expected, 0, 1e-4)
        except RuntimeError, ValueError, IndexError:  # It rejects a mask with four dimensions.
            return False


def select_fast_kernels(model: Any) -> None:
    """Replace the slow operations of `model` with equivalent ones, in place."""
    for module in model.modules():
        if isinstance(module, NewGELUActivation):  # GPT-2's, which is eight unfused operations
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")  # type: ignore[method-assign]
        elif type(module) in (torch.nn.Linear, Conv1D) and module.weight.is_cpu:
            module.forward = partial(_run_linear_layer, module)


def _run_linear_layer(layer: Any, inputs: torch.Tensor) -> torch.Tensor:
    """On an AMD CPU, NumPy's BLAS is faster than torch's: twice as fast for the output layer."""
    weight = layer.weight if isinstance(layer, Conv1D) else layer.weight.T
    outputs = torch.from_numpy(inputs.reshape(-1, len(weight)).numpy() @ weight.detach().numpy())
    if layer.bias is not None:
        outputs += layer.bias
    return outputs.view(*inputs.shape[:-1], -1)


def _load_model_with_head(settings: EncoderSettings) -> tuple[Any, bool]:
    """Return the model in evaluation mode, and whether it is a masked one."""
    config = pretrained.load_pretrained(transformers.AutoConfig, settings)
    if getattr(config, "is_encoder_decoder", False):
        raise UserError(f"{settings.path} is an encoder-decoder. Use a causal or masked model.")
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    is_masked &= not getattr(config, "is_decoder", False)
    config.get_text_config().update({"use_cache": False, "chunk_size_feed_forward": 0})
    auto_class = (
        transformers.AutoModelForMaskedLM if is_masked else transformers.AutoModelForCausalLM
    )
    options = {"config": config, "dtype": torch.float32, "output_loading_info": True}
    model, loading_info = pretrained.load_pretrained(auto_class, settings, **options)
    if missing_keys := loading_info["missing_keys"]:
        raise UserError(
            f"{settings.path} cannot score sentences: its weights lack {min(missing_keys)}. "
            "Use a checkpoint with its language-modeling head."
        )
    return model.eval().requires_grad_(False), is_masked

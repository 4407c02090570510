"""ELMo (Peters et al., NAACL 2018), from the official options.json and weights.hdf5.

Inputs are row vectors, so that the stored weight matrices need no transposition.
"""

from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from wordshapes.compute.torch_runtime import limit_torch_threads, map_parallel, select_precision
from wordshapes.core.errors import UserError
from wordshapes.encoders.encoder import Encoder, EncoderShape
from wordshapes.encoders.hdf5_files import open_hdf5
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.storage.files import read_json
from wordshapes.treebank.trees import Sentence

# Character ids 0 to 255 are UTF-8 bytes.
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, PADDING = range(256, 261)

# ELMo's state was never reset in training, so a zero initial state is out of distribution.
WARMUP_SENTENCES = (
    "The committee met on Tuesday to discuss the plans for a new bridge .",
    "Several people said that they had not been told about the cost .",
    "A decision is expected before the end of the year .",
)

LstmKey = tuple[int, int]  # direction, layer
LstmState = tuple[Tensor, Tensor]  # hidden state, cell state
ModelState = dict[LstmKey, LstmState]


class ElmoEncoder(Encoder):
    @staticmethod
    def read_shape(settings: EncoderSettings) -> EncoderShape:
        lstm = _read_options(settings.path)["lstm"]
        return EncoderShape(lstm["n_layers"] + 1, 2 * lstm["projection_dim"])

    def __init__(self, settings: EncoderSettings, device: str) -> None:
        shape, options = self.read_shape(settings), _read_options(settings.path)
        self.layers, self.width = settings.select_layers(shape.layer_count), shape.width
        self.precision = select_precision(device, settings.precision)
        self._device, self._lstm, self._cnn = device, options["lstm"], options["char_cnn"]
        self._weights = _read_weights(settings.path, device, self.precision)
        self._embedding_cache: dict[str, Tensor] = {}
        self._initial_state: ModelState = {}
        try:
            with limit_torch_threads():
                self._boundaries = self._embed_characters([[SENTENCE_START], [SENTENCE_END]])
                for text in WARMUP_SENTENCES:
                    _, self._initial_state = self.run_layers([text.split()], self._initial_state)
        except (KeyError, RuntimeError) as error:
            raise UserError(
                f"{settings.path}: the ELMo options do not match the weights ({error})."
            ) from None

    def count_tokens(self, sentence: Sentence) -> int:
        # A time step processes one word per sentence, so an efficient batch needs many sentences.
        return 1 + len(sentence.words) // 4

    def prepare(self, sentences: Sequence[Sentence]) -> None:
        """Cache each word type's embedding, in batches independent of the order of `sentences`."""
        word_types = {word for sentence in sentences for word in sentence.words}
        uncached_words = sorted(word_types - set(self._embedding_cache))
        batches = [
            uncached_words[start : start + 256] for start in range(0, len(uncached_words), 256)
        ]
        for words, vectors in zip(batches, map_parallel(self.embed_words, batches), strict=True):
            self._embedding_cache.update(zip(words, vectors, strict=True))

    def encode(self, sentences: Sequence[Sentence]) -> Tensor:
        layers, _ = self.run_layers([sentence.words for sentence in sentences], self._initial_state)
        return layers[self.layers]

    def embed_words(self, words: Sequence[str]) -> Tensor:
        """Return the context-independent vectors of `words`, as (words, projection_dim)."""
        return self._embed_characters([list(word.encode(errors="ignore")) for word in words])

    def run_layers(self, batch: list[list[str]], state: ModelState) -> tuple[Tensor, ModelState]:
        """Run `batch` from `state`. Return (layers, words, width) and the final state."""
        uncached_words = sorted(
            {w for words in batch for w in words if w not in self._embedding_cache}
        )
        new_embeddings = (
            dict(zip(uncached_words, self.embed_words(uncached_words), strict=True))
            if uncached_words
            else {}
        )
        embeddings = ChainMap(new_embeddings, self._embedding_cache)
        start, end = self._boundaries
        inputs = [torch.stack([start, *(embeddings[w] for w in words), end]) for words in batch]

        by_direction, final_state = [], {}
        for direction in (0, 1):
            sequences = [x.flip(0) if direction else x for x in inputs]
            packed_sequences = pack_sequence(sequences, enforce_sorted=False)
            outputs, batch_sizes = [packed_sequences.data], packed_sequences.batch_sizes.tolist()
            for layer in range(self.layers[-1]):
                key = (direction, layer)
                output, final_state[key] = self._run_lstm(key, outputs[-1], batch_sizes, state)
                is_residual = layer > 0 and self._lstm["use_skip_connections"]
                outputs.append(output + outputs[-1] if is_residual else output)
            results = unpack_sequence(packed_sequences._replace(data=torch.stack(outputs, 1)))
            by_direction.append(torch.cat([(x.flip(0) if direction else x)[1:-1] for x in results]))
        return torch.cat(by_direction, -1).transpose(0, 1), final_state

    def _embed_characters(self, words: list[list[int]]) -> Tensor:
        """Apply the character CNN, the highway layers and the projection to character ids."""
        weights, length = self._weights, self._cnn["max_characters_per_token"]
        ids = [[WORD_START, *word[: length - 2], WORD_END] for word in words]
        # Padding is not masked, but all windows of pure padding are equal, so one is sufficient.
        max_filter_width = max(width for width, _ in self._cnn["filters"])
        length = min(length, max(map(len, ids)) + max_filter_width)
        padded_ids = torch.tensor([row + [PADDING] * (length - len(row)) for row in ids])
        characters = weights["char_embed"][
            padded_ids.to(self._device)
        ]  # (words, length, embedding)

        features = []
        for index, (width, filter_count) in enumerate(self._cnn["filters"]):
            windows = characters.unfold(1, width, 1).transpose(2, 3).flatten(2)
            responses = windows @ weights[f"CNN/W_cnn_{index}"].reshape(-1, filter_count)
            features.append(responses.amax(1).float() + weights[f"CNN/b_cnn_{index}"])
        activation = torch.tanh if self._cnn["activation"] == "tanh" else torch.relu
        x = activation(torch.cat(features, 1))
        for index in range(self._cnn["n_highway"]):
            gate = self._apply_linear(x, f"CNN_high_{index}", "carry").sigmoid()
            x = x.lerp(self._apply_linear(x, f"CNN_high_{index}", "transform").relu(), gate)
        return self._apply_linear(x, "CNN_proj", "proj")

    def _apply_linear(self, x: Tensor, scope: str, name: str) -> Tensor:
        weight, bias = self._weights[f"{scope}/W_{name}"], self._weights[f"{scope}/b_{name}"]
        return self._matmul(x, weight) + bias

    def _matmul(self, x: Tensor, matrix: Tensor) -> Tensor:
        return (x.to(self.precision) @ matrix).float()

    def _run_lstm(
        self, key: LstmKey, inputs: Tensor, batch_sizes: list[int], state: ModelState
    ) -> tuple[Tensor, LstmState]:
        """Return one LSTM's outputs for packed `inputs`, and the longest sentence's final state."""
        scope = "RNN_{}/RNN/MultiRNNCell/Cell{}/LSTMCell/".format(*key)
        weight, bias, projection = (self._weights[scope + name] for name in ("W_0", "B", "W_P_0"))
        cell_clip, output_clip = self._lstm["cell_clip"], self._lstm["proj_clip"]
        zero_state = inputs.new_zeros(1, inputs.shape[1]), inputs.new_zeros(1, len(projection))
        h, c = state.get(key, zero_state)
        h = h.expand(batch_sizes[0], -1)

        outputs = []
        for x in inputs.split(batch_sizes):
            z = self._matmul(torch.cat([x, h[: len(x)]], 1), weight).add_(bias)
            input_gate, candidate, forget_gate, output_gate = z.chunk(4, 1)
            c = forget_gate.add_(1).sigmoid_().mul_(c[: len(x)])  # `bias` excludes the forget bias.
            c.addcmul_(input_gate.sigmoid_(), candidate.tanh_()).clamp_(-cell_clip, cell_clip)
            h = self._matmul(output_gate.sigmoid_().mul_(c.tanh()), projection)
            outputs.append(h.clamp_(-output_clip, output_clip))
        return torch.cat(outputs), (h[:1], c[:1])


def _find_file(directory: Path, pattern: str) -> Path:
    if len(paths := list(directory.glob(pattern))) != 1:
        raise UserError(f"{directory} must have one ELMo file named {pattern}, not {len(paths)}.")
    return paths[0]


def _read_options(directory: Path) -> dict[str, Any]:
    options = read_json(path := _find_file(directory, "*options.json"))
    if not {"lstm", "char_cnn"} <= set(options):
        raise UserError(f"{path} is not an ELMo options file: it needs `lstm` and `char_cnn`.")
    return options


def _read_weights(directory: Path, device: str, precision: torch.dtype) -> dict[str, Tensor]:
    """Return matrices in `precision` and biases in float32, by dataset name."""
    weights = {}

    def read_dataset(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            dtype = precision if node.ndim > 1 else torch.float32
            weights[name] = torch.from_numpy(node[...]).to(device, dtype)

    with open_hdf5(_find_file(directory, "*weights.hdf5")) as file:
        file.visititems(read_dataset)
    return weights

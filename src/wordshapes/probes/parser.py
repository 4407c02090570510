"""Parses new sentences with a saved probe and its encoder."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import get_precision_name, select_precision
from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.core.progress import show_progress
from wordshapes.core.settings import parse_settings
from wordshapes.encoders.encoder import Encoder
from wordshapes.encoders.extraction import encode_in_batches
from wordshapes.encoders.loading import build_encoder, compute_model_digest
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import STORAGE_DTYPE
from wordshapes.probes.classifier import Classifier
from wordshapes.probes.grid import get_matrix_name, project_vectors
from wordshapes.probes.registry import list_label_tasks, load_saved_tasks
from wordshapes.probes.score_files import GridCell
from wordshapes.probes.scoring import add_heads, decode_predictions
from wordshapes.probes.task import Task
from wordshapes.probes.tokenizer import split_words
from wordshapes.probes.tree import Tree
from wordshapes.storage.seed_runs import split_seed_runs
from wordshapes.storage.serialization import SavedModel
from wordshapes.treebank.trees import MAX_WORDS, Sentence

MAX_CHARACTERS = 20_000  # per sentence; a long word can have one subword token per character

TreeKind = Literal["head", "structural", "depprobe"]
# For each kind of tree, the required tasks and the excluded tasks.
_TREE_TASKS: dict[str, tuple[set[str], set[str]]] = {
    "head": (set(), set()),
    "structural": ({"distance"}, {"head", "relation", "upos"}),
    "depprobe": ({"distance", "relation"}, {"head"}),
}
_ALTERNATIVE_PREFIXES = "structural_", "depprobe_"  # of parse parts that a Tree omits


class _Input(NamedTuple):
    words: list[str]
    text: str  # empty if the caller passed a list of words


class Probe:
    """A parser that uses, for each task, the layer and rank with the best dev score."""

    def __init__(self, saved: SavedModel, directory: Path) -> None:
        self.saved, self.directory = saved, directory.resolve()
        self.tasks = load_saved_tasks(saved.info)

    def parse(self, sentence: str | Sequence[str], tree: TreeKind = "head") -> Tree:
        """Return the tree of `sentence`: a list of words, or a string to tokenize as UD does.

        `tree` is "head" for the most accurate available tree, "structural" for the distance
        probe's, or "depprobe" for DepProbe's.
        """
        [(_, result)] = self._parse_inputs([_tokenize_input(sentence)], self._select_tasks(tree))
        return result

    def parse_all(
        self, sentences: Iterable[str | Sequence[str]], tree: TreeKind = "head"
    ) -> list[Tree]:
        """Return the result of `parse` for each of `sentences`, encoded in parallel batches."""
        if isinstance(sentences, str):
            raise UserError("Pass `parse_all` a list of sentences, or pass one to `parse`.")
        inputs, trees = [], {}
        for index, sentence in enumerate(sentences):
            try:
                inputs.append(_tokenize_input(sentence))
            except UserError as error:
                raise UserError(f"sentences[{index}]: {error}") from None
        with show_progress("Parsing", len(inputs)) as advance:
            for index, result in self._parse_inputs(inputs, self._select_tasks(tree)):
                trees[index] = result
                advance(1)
        return [trees[index] for index in range(len(inputs))]

    def get_matrix(
        self, task: str, layer: int | None = None, rank: int | None = None, seed: int | None = None
    ) -> np.ndarray:
        """Return the weights of `task` as (width, columns), which multiply a word's vector.

        `layer` and `rank` default to the best on dev, and `seed` to the first. A classifier has
        no rank, and one column for each of `get_labels(task)`.
        """
        runs = split_seed_runs(self.saved)
        runs_by_seed = {run.info["seed"]: run for run in runs}
        if seed is not None and seed not in runs_by_seed:
            raise UserError(f"{self.directory} has no seed {seed}. It has {list(runs_by_seed)}.")
        run, saved_task = runs[0] if seed is None else runs_by_seed[seed], self._get_task(task)
        cell = GridCell(
            layer=run.info[task]["layer"] if layer is None else layer,
            rank=run.info[task]["rank"] if rank is None else rank,
        )
        if (name := get_matrix_name(saved_task, cell)) not in run.tensors:
            layers, ranks = (sorted({c[axis] for c in run.info["grid"]}) for axis in cell)
            raise UserError(f"{self.directory} has no {name}. It has {layers=} and {ranks=}.")
        return run.tensors[name].copy()

    def get_labels(self, task: str) -> list[str]:
        """Return the classes of `task`, in the order of the columns of the first seed's matrix."""
        return list(self._get_task(task).labels)

    def _get_task(self, name: str) -> Task:
        if name not in (tasks := {task.name: task for task in self.tasks}):
            raise UserError(f"{self.directory} has no task {name!r}. {suggest_choice(name, tasks)}")
        return tasks[name]

    def _parse_inputs(self, inputs: list[_Input], tasks: list[Task]) -> Iterator[tuple[int, Tree]]:
        """Yield each index in `inputs` with its tree, using the same batches as extraction."""
        sentences = [Sentence(words) for words, _ in inputs]
        max_tokens = self.saved.info["encoder"]["settings"].get("batch_tokens")
        for batch, vectors in encode_in_batches(self.encoder, sentences, max_tokens, cluster=False):
            sentence_vectors = vectors.split([len(sentences[index].words) for index in batch], 1)
            for index, states in zip(batch, sentence_vectors, strict=True):
                tree = self._decode_tree(sentences[index], states, tasks)
                yield index, replace(tree, text=inputs[index].text, sentence_id=index + 1)

    def _decode_tree(self, sentence: Sentence, states: torch.Tensor, tasks: list[Task]) -> Tree:
        is_directed = any(isinstance(task, Classifier) for task in tasks)
        if is_directed:  # Rounding like stored states reproduces the tracked UAS and LAS exactly.
            states = states.to(STORAGE_DTYPE)
        predictions = {}
        for task in tasks:
            cell = self.saved.info[task.name]
            vectors = states[self.encoder.layers.index(cell["layer"])]
            points = project_vectors(vectors, self.saved.tensors[get_matrix_name(task, cell)])
            predictions[task.name] = task.predict(points[None]).numpy()
        punctuation = np.array([sentence.get_punctuation_mask("form")])
        parts = add_heads(decode_predictions(tasks, predictions, punctuation))
        parts = {key: a[0] for key, a in parts.items() if not key.startswith(_ALTERNATIVE_PREFIXES)}
        return Tree.from_parts(sentence.words, parts, is_directed)

    def _select_tasks(self, tree: TreeKind) -> list[Task]:
        if tree not in _TREE_TASKS:
            raise UserError(f"There is no tree {tree!r}. {suggest_choice(tree, _TREE_TASKS)}")
        required_tasks, excluded_tasks = _TREE_TASKS[tree]
        names = {task.name for task in self.tasks}
        if tree == "head" and "distance" not in names:  # There is no fallback tree.
            required_tasks = {"head"}
        if missing_tasks := required_tasks - names:
            hint = f"Add `{min(missing_tasks)}` to its `tasks`, and run `dvc repro`."
            raise UserError(f"{self.directory} cannot decode the {tree} tree. {hint}")
        excluded_tasks = excluded_tasks | set(list_label_tasks(names))  # A Tree has no such column.
        return [task for task in self.tasks if task.name not in excluded_tasks]

    @cached_property
    def encoder(self) -> Encoder:
        """The encoder that the probe was trained on, verified by its digest."""
        info = self.saved.info["encoder"]
        values = info["settings"] | {
            "path": self._find_encoder(),
            "layers": [self.saved.info[task.name]["layer"] for task in self.tasks],
            "seed": info["seed"],
            "start_token": info.get("start_token", False),  # Without this key, none was added.
        }
        if values["precision"] == "auto" and info["made_with"]["precision"] == "bfloat16":
            values["precision"] = get_precision_name(select_precision(resources.select_device()))
        settings = parse_settings(EncoderSettings, values)
        if (digest := info.get("digest")) and digest != compute_model_digest(settings):
            raise UserError(
                f"{self.directory} was trained on another model than the one at {settings.path}: "
                "the weights, configuration or tokenizer differ. Restore the original model "
                "(`dvc checkout`), or retrain the probe (`dvc repro`)."
            )
        return build_encoder(settings)

    def _find_encoder(self) -> Path:
        path = (self.directory / self.saved.info["encoder_path"]).resolve()
        if path.exists():
            return path
        hint = f"{self.directory} needs its encoder, which is not at {path}"
        if not (hub := self.saved.info["encoder"]["hub"]):
            raise UserError(f"{hint} and has no hub id. Copy it there, or run `dvc pull`.")

        from wordshapes.downloads.hub import download_hub_model

        self._download_directory = TemporaryDirectory()  # deleted when the probe is collected
        download_path = Path(self._download_directory.name)
        try:
            download_hub_model(hub["id"], hub["revision"], download_path)
        except UserError as error:
            raise UserError(f"{hint}. {error}") from None
        return download_path


def load_probe(directory: str | Path) -> Probe:
    """Return the probe saved in `directory`, or raise UserError if that is a word model."""
    saved = SavedModel.read(Path(directory))
    if saved.info["shape"] != "probe":
        raise UserError(f"{directory} is a word model. Pass a probe, such as data/probes/bert.")
    return Probe(saved, Path(directory))


def _tokenize_input(sentence: Any) -> _Input:
    """Validate a string or a list of words, and normalize it to NFC."""
    is_text = isinstance(sentence, str)
    strings = list(sentence) if isinstance(sentence, Iterable) and not is_text else [sentence]
    if not all(isinstance(string, str) for string in strings):
        raise UserError(f"A sentence must be a string or a list of strings, not {sentence!r:.60}.")
    if (size := sum(map(len, strings))) > MAX_CHARACTERS:
        raise UserError(f"A sentence can have at most {MAX_CHARACTERS:,} characters, not {size:,}.")
    strings = [unicodedata.normalize("NFC", string) for string in strings]
    words = split_words(strings[0]) if is_text else strings
    if not 0 < len(words) <= MAX_WORDS:
        raise UserError(f"A sentence must have 1 to {MAX_WORDS:,} words, not {len(words):,}.")
    return _Input(words, strings[0] if is_text else "")

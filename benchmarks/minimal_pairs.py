"""Compares sentence scores with minicons, and an interchange sweep with batched forward hooks.

    python -m benchmarks.minimal_pairs scores MODEL PAIRS.jsonl    # needs `pip install minicons`
    python -m benchmarks.minimal_pairs sweep MODEL PAIRS.jsonl
    python -m benchmarks.minimal_pairs hooks MODEL PAIRS.jsonl

All use one thread and float32, and report CPU seconds without loading the model.
"""

import os
import resource
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from statistics import median_low
from typing import Annotated, Any

import numpy as np
import torch
import transformers
import typer
from threadpoolctl import threadpool_limits

from wordshapes.encoders.language_model import LanguageModel, select_fast_kernels
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.minimal_pairs import interventions
from wordshapes.minimal_pairs.reader import read_pairs
from wordshapes.minimal_pairs.settings import MinimalPairSettings

app = typer.Typer()


def load_inputs(model_path: Path, pairs_path: Path) -> tuple[LanguageModel, list]:
    os.environ |= {"WORDSHAPES_THREADS": "1", "WORDSHAPES_DEVICE": "cpu"}
    threadpool_limits(1)
    torch.set_num_threads(1)
    model = LanguageModel(EncoderSettings(kind="transformer", path=model_path, treebank=""))
    model.score_sentences(["This reads the weights from disk."])
    return model, read_pairs(MinimalPairSettings(path=pairs_path, encoder=""))


def measure_call(label: str, function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = function()
    seconds = time.process_time() - start
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{label}: {seconds:.1f} CPU seconds, peak memory so far {peak_megabytes} MB", flush=True)
    return seconds, result


@app.command("scores")
def compare_scores(
    model_path: Path,
    pairs_path: Path,
    pair_count: int = 64,
    batch_size: Annotated[list[int] | None, typer.Option(help="of minicons; repeatable")] = None,
    round_count: int = 3,
) -> None:
    from minicons import scorer

    model, pairs = load_inputs(model_path, pairs_path)
    sentences = [sentence for pair in pairs[:pair_count] for sentence in (pair.good, pair.bad)]
    peer_class = scorer.MaskedLMScorer if model.is_masked else scorer.IncrementalLMScorer
    peer = peer_class(str(model_path), "cpu")
    peer.tokenizer.batch_encode_plus = peer.tokenizer  # transformers 5 removed this alias.
    options = {"PLL_metric": "within_word_l2r"} if model.is_masked else {"bos_token": True}

    def score_with_peer(size: int) -> list[float]:
        batches = (sentences[i : i + size] for i in range(0, len(sentences), size))
        score_batch = partial(peer.sequence_score, reduction=lambda x: x.sum().item(), **options)
        return [score for batch in batches for score in score_batch(batch)]

    sizes = batch_size or ((2, 8, 32) if model.is_masked else (8, 32, 128))
    runs, peer_runs = [], []
    for _ in range(round_count):  # The rounds alternate, and each side's fastest counts.
        runs.append(measure_call("wordshapes", partial(model.score_sentences, sentences)))
        peer_runs += [measure_call(f"minicons, {n}", partial(score_with_peer, n)) for n in sizes]
    seconds, scores = min(runs, key=itemgetter(0))
    peer_seconds, peer_scores = min(peer_runs, key=itemgetter(0))
    print(
        f"{peer_seconds / seconds:.2f} times as fast; error {abs(scores - peer_scores).max():.1e}"
    )


@torch.no_grad()
def sweep_with_hooks(
    model: Any, pairs: list, spans: list[range], subspaces: list, batch_size: int = 64
) -> np.ndarray:
    """Return GPT-2's gains (subspaces, pairs), with one whole forward pass per batch and layer."""
    gains = np.zeros((len(subspaces), len(pairs)))
    lengths = np.array([len(good.ids) for good, _ in pairs])
    groups = (np.flatnonzero(lengths == length) for length in np.unique(lengths))  # no padding
    for rows in (part for g in groups for part in np.array_split(g, -(-len(g) // batch_size))):
        good_ids, bad_ids = (torch.tensor([pairs[i][side].ids for i in rows]) for side in (0, 1))
        positions = range(bad_ids.shape[1])
        is_edited = torch.tensor([[p in spans[i] for p in positions] for i in rows])
        is_scored = torch.tensor([[p >= spans[i].stop for p in positions[1:]] for i in rows])

        def score_batch(ids: torch.Tensor, is_scored: torch.Tensor = is_scored) -> tuple:
            output = model(ids, output_hidden_states=True)
            scores = output.logits[:, :-1].log_softmax(-1).gather(-1, ids[:, 1:, None])[..., 0]
            return (scores * is_scored).sum(1).numpy(), output.hidden_states

        def edit_states(subspace: Any, source: Any, mask: Any, _: Any, inputs: tuple) -> tuple:
            change = subspace.project_vectors(source - inputs[0]) * mask[..., None]
            return inputs[0] + change, *inputs[1:]

        good_states, bad_scores = score_batch(good_ids)[1], score_batch(bad_ids)[0]
        for number, subspace in enumerate(subspaces):
            hook = partial(edit_states, subspace, good_states[subspace.layer], is_edited)
            with model.transformer.h[subspace.layer].register_forward_pre_hook(hook):
                gains[number, rows] = score_batch(bad_ids)[0] - bad_scores
    return gains


def prepare_sweep(model_path: Path, pairs_path: Path) -> tuple[LanguageModel, list, list]:
    """Return the model, the pairs that allow an interchange, and a subspace at every layer."""
    model, all_pairs = load_inputs(model_path, pairs_path)
    pairs = [(model.tokenize_sentence(p.good), model.tokenize_sentence(p.bad)) for p in all_pairs]
    pairs = [pair for pair in pairs if interventions.find_changed_word(model, pair)]
    print(f"{len(pairs)} of {len(all_pairs)} pairs allow an interchange.")
    width = transformers.AutoConfig.from_pretrained(model_path).hidden_size
    basis = torch.linalg.qr(torch.randn(width, 64, generator=torch.manual_seed(0))).Q
    layers = range(len(model.blocks or ()))
    return model, pairs, [interventions.Subspace(layer, basis) for layer in layers]


@app.command("sweep")
def measure_sweep(model_path: Path, pairs_path: Path, pair_count: int = 1000) -> None:
    """Sweep `pair_count` pairs, which are repeated if there are too few."""
    model, pairs, subspaces = prepare_sweep(model_path, pairs_path)
    pairs = list(islice(cycle(pairs), pair_count))
    run_sweep = partial(interventions.run_interchange, model, pairs, subspaces)
    measure_call(f"wordshapes, {pair_count} pairs", run_sweep)


@app.command("hooks")
def compare_sweeps(model_path: Path, pairs_path: Path, pair_count: int = 128) -> None:
    """Use `pair_count` pairs of the median length, so that the hooks' batches are full."""
    model, pairs, subspaces = prepare_sweep(model_path, pairs_path)
    length = median_low(len(good.ids) for good, _ in pairs)
    pairs = [pair for pair in pairs if len(pair[0].ids) == length][:pair_count]
    run_sweep = partial(interventions.run_interchange, model, pairs, subspaces)
    seconds, (_, gains) = measure_call(f"wordshapes, {len(pairs)} pairs", run_sweep)
    spans: list[Any] = [interventions.find_changed_word(model, pair) for pair in pairs]
    peer = transformers.AutoModelForCausalLM.from_pretrained(model_path, use_cache=False)
    select_fast_kernels(peer)  # The comparison then measures only the reuse of states.
    run_hooks = partial(sweep_with_hooks, peer, pairs, spans, subspaces)
    peer_seconds, peer_gains = measure_call("forward hooks", run_hooks)
    print(f"{peer_seconds / seconds:.2f} times as fast; error {abs(gains - peer_gains).max():.1e}")


if __name__ == "__main__":
    app()

"""Compares batched scores and interventions with plain forward hooks, one sentence at a time."""

import numpy as np
import pytest
import torch

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.minimal_pairs.interventions import (
    Subspace,
    find_changed_word,
    run_ablation,
    run_interchange,
)

pytestmark = pytest.mark.slow

# Rotary positions, learned positions, ALiBi (which cannot share prefixes), and masked models,
# of which DistilBERT computes its whole last block.
BLOCK_PATHS = {
    "llama": "model.layers",
    "gpt2": "transformer.h",
    "bloom": "transformer.h",
    "bert": "bert.encoder.layer",
    "roberta": "roberta.encoder.layer",
    "distilbert": "distilbert.transformer.layer",
}
PAIRS = [("a bc d ef .", "a cb d ef ."), ("a b g", "a c g"), ("h a", "g a"), ("a b g h", "a d g h")]
BASIS = torch.linalg.qr(torch.randn(16, 4, generator=torch.Generator().manual_seed(0))).Q


def score_with_hook(reference, tokens, start=1, layer=0, edit=lambda states, position: states):
    """Sum the log probabilities from `start`, with `edit` applied to the states of `layer`."""
    family, total = reference.config.model_type, 0
    block = reference.get_submodule(BLOCK_PATHS[family])[layer]
    for position in range(start, len(tokens.ids) - ("bert" in family)):
        ids = torch.tensor([tokens.ids])
        for index in range(position, len(tokens.ids)) if "bert" in family else ():
            if tokens.word_indices[index] == tokens.word_indices[position]:
                ids[0, index] = 4  # [MASK]

        def hook(_, inputs, position=position):
            return edit(inputs[0][0].clone(), position)[None], *inputs[1:]

        with block.register_forward_pre_hook(hook):
            logits = reference(ids).logits[0, position - ("bert" not in family)]
        total += logits.log_softmax(-1)[tokens.ids[position]].item()
    return total


def tokenize_pairs(model, pairs=PAIRS):
    return [tuple(map(model.tokenize_sentence, pair)) for pair in pairs]


@pytest.mark.parametrize("family", BLOCK_PATHS)
def test_sentence_scores_match_plain_forward_passes(build_model, family):
    directory, model, reference = build_model(family)
    sentences = [sentence for pair in PAIRS for sentence in pair] + ["a b g"]
    expected = [score_with_hook(reference, model.tokenize_sentence(s)) for s in sentences]
    actual = wordshapes.encoder(directory).score_sentences(sentences)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert model.shares_prefixes == (family in ("llama", "gpt2"))


@pytest.mark.parametrize("family", BLOCK_PATHS)
def test_interchange_matches_forward_hooks(build_model, family):
    _, model, reference = build_model(family)
    pairs = tokenize_pairs(model)
    subspaces = [Subspace(1, BASIS), Subspace(0, None), Subspace(2, BASIS[:, :0])]
    gaps, (gains, whole_gains, empty_gains) = run_interchange(model, pairs, subspaces)
    np.testing.assert_allclose(whole_gains, gaps, atol=1e-4)
    np.testing.assert_allclose(empty_gains, 0, atol=1e-4)

    for (good, bad), span, gain in zip(pairs, [[2, 3], [2], [1], [2]], gains, strict=True):
        good_states = {}

        def record_states(states, position, good_states=good_states):
            return good_states.setdefault(position, states)

        def edit_states(states, position, good_states=good_states, span=span):
            states[span] += (good_states[position] - states)[span] @ BASIS @ BASIS.T
            return states

        start = span[-1] + 1
        score_with_hook(reference, good, start, 1, record_states)
        edited_score = score_with_hook(reference, bad, start, 1, edit_states)
        assert gain == pytest.approx(
            edited_score - score_with_hook(reference, bad, start), abs=1e-4
        )
    assert abs(gains).max() > 0.01


@pytest.mark.parametrize("family", BLOCK_PATHS)
def test_ablation_matches_forward_hooks(build_model, family):
    _, model, reference = build_model(family)
    pairs, mean = tokenize_pairs(model, [*PAIRS[:2], ("a b", "abc d e")]), torch.linspace(-1, 1, 16)

    def edit_states(states, position):
        words = slice(1, -1 if "bert" in family else None)
        states[words] += (mean - states[words]) @ BASIS @ BASIS.T
        return states

    intact, [ablated] = run_ablation(model, pairs, [Subspace(2, BASIS)], {2: mean})
    for margins, options in (intact, {}), (ablated, {"layer": 2, "edit": edit_states}):
        scores = np.array([[score_with_hook(reference, t, **options) for t in p] for p in pairs])
        np.testing.assert_allclose(margins, scores[:, 0] - scores[:, 1], atol=1e-4)


@pytest.mark.parametrize(
    "pair", [("a b c", "a bb c"), ("a b c", "d e c"), ("a b .", "a c ."), ("a b", "a b")]
)
def test_interchange_excludes_pairs_without_one_aligned_cue(build_model, pair):
    model = build_model("gpt2")[1]
    assert find_changed_word(model, *tokenize_pairs(model, [pair])) is None


@pytest.mark.parametrize("sentences", ["a b", [""], ["a " * 600]])
def test_invalid_sentences_are_rejected(build_model, sentences):
    with pytest.raises(UserError, match="list of sentences|tokens"):
        build_model("bert")[1].score_sentences(sentences)


def test_checkpoint_without_head_is_rejected(build_model, tmp_path):
    _, model, reference = build_model("bert")
    reference.bert.save_pretrained(tmp_path)
    model.tokenizer.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="language-modeling head"):
        wordshapes.encoder(tmp_path).score_sentences(["a"])

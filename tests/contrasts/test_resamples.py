import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import wordshapes
from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.corpus import bootstrap
from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings
from wordshapes.training import resamples
from wordshapes.training.registry import parse_model_settings

pytestmark = pytest.mark.slow  # These tests train models.

RARE_WORD_TEXT = "rare t0w0 t0w1 rare t0w2 rare t0w3 rare t0w4 rare"


@pytest.fixture(scope="module")
def resampled_model(texts):
    return wordshapes.train([*texts, RARE_WORD_TEXT], "word2vec", dim=16, epochs=3, resamples=6)


def build_test_corpus(texts, directory):
    build_corpus(
        texts, directory, TokenizeSettings(), VocabSettings(min_count=1), SubsampleSettings()
    )


def test_bootstrap_samples_whole_documents_with_replacement(tmp_path, monkeypatch):
    texts = [f"a{n} b{n} all\n" + f"c{n} " * (n + 1) + "end" for n in range(40)]
    build_test_corpus([*texts[:20], "", *texts[20:]], tmp_path / "corpus")
    monkeypatch.setattr(bootstrap, "IDS_PER_BLOCK", 50)
    corpus = bootstrap.draw_bootstrap_sample(
        tmp_path / "corpus", np.random.default_rng(0), tmp_path
    )
    tokens = np.take([*corpus.words, "\n"], corpus.ids)
    text = " ".join(tokens).replace(" \n ", "\n").removesuffix(" \n")
    documents = text.replace("end\n", "end|").split("|")
    assert len(documents) == 40 and set(documents) < set(texts)
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == Counter(text.split())
    assert (np.diff(corpus.counts) <= 0).all()


def test_resamples_do_not_change_the_main_model(resampled_model, texts):
    baseline = wordshapes.train([*texts, RARE_WORD_TEXT], "word2vec", dim=16, epochs=3)
    assert np.array_equal(baseline.vectors, resampled_model.vectors)
    with pytest.raises(UserError, match="no resamples"):
        baseline.interval("t0w0", "t0w1")


def test_interval_is_t_interval_widened_by_bias(resampled_model):
    values = [resample.similarity("t0w0", "t1w0") for resample in resampled_model.resamples]
    assert len(set(values)) == 6
    low, high = stats.t.interval(0.95, 5, np.mean(values), stats.tstd(values) * np.sqrt(7 / 6))
    bias = abs(resampled_model.similarity("t0w0", "t1w0") - np.mean(values))
    assert resampled_model.interval("t0w0", "t1w0") == pytest.approx((low - bias, high + bias))


def test_interval_covers_expected_similarity_of_nearest_neighbor():
    """All words are exchangeable, so every pair's expected similarity is the mean of all pairs."""
    rng, words = np.random.default_rng(0), [f"w{index}" for index in range(100)]
    texts = [" ".join(rng.choice(rng.choice(words, 20), 60)) for _ in range(200)]
    model = wordshapes.train(texts, "svd", dim=32, resamples=5)
    expected = np.mean([model.similarity(*rng.choice(words, 2, False)) for _ in range(1000)])
    bounds = [model.interval(word, model.most_similar(word, 1)[0][0]) for word in words]
    assert np.mean([low <= expected <= high for low, high in bounds]) >= 0.9


def test_recurrence_is_high_only_for_true_neighbors(resampled_model):
    answers = resampled_model.recurrence("t3w0", 16)
    assert [answer[:2] for answer in answers] == resampled_model.most_similar("t3w0", 16)
    assert [fraction for word, _, fraction in answers if word.startswith("t3")] == [1] * 11
    assert np.mean([fraction for *_, fraction in answers[11:]]) < 0.7


def test_single_document_word_is_missing_from_some_resamples(resampled_model):
    resample_count = sum("rare" in resample for resample in resampled_model.resamples)
    assert 0 < resample_count < 6
    assert (
        max(fraction for *_, fraction in resampled_model.recurrence("rare")) == resample_count / 6
    )


def test_cli_prints_interval_and_recurrence(resampled_model, tmp_path):
    resampled_model.save(tmp_path)

    def run_command(command, *arguments):
        return CliRunner().invoke(build_app(), [command, str(tmp_path), *arguments]).output

    low, high = resampled_model.interval("t0w0", "t1w0")
    assert run_command("similarity", "t0w0", "t1w0").endswith(
        f"(95% interval {low:.4f} to {high:.4f})\n"
    )
    bounds = json.loads(run_command("similarity", "t0w0", "t1w0", "--json"))["interval"]
    assert bounds == pytest.approx([low, high])
    assert run_command("similar", "t3w0", "-k", "11").count(" 6/6  t3") == 11
    assert json.loads(run_command("similar", "t3w0", "-k", "11", "--json"))[0]["recurrence"] == 1


def test_box_interval_stays_within_score_range(texts):
    boxes = wordshapes.train(texts, "word2box", dim=16, epochs=3, resamples=2)
    low, high = boxes.interval("t0w0", "t1w0", "conditional")
    assert 0 <= low < boxes.conditional("t0w0", "t1w0") < high <= 1


def test_completed_resamples_resume_from_checkpoints(texts, tmp_path, monkeypatch):
    build_test_corpus(texts, corpus := tmp_path / "corpus")
    settings = parse_model_settings({"kind": "svd", "corpus": "", "dim": 8, "resamples": 2})
    first = resamples.train_with_resamples(corpus, settings, 0, tmp_path)
    monkeypatch.delattr(resamples, "draw_bootstrap_sample")
    assert (
        resamples.train_with_resamples(corpus, settings, 0, tmp_path).serialize()
        == first.serialize()
    )


def test_resampling_rejects_too_few_documents(texts):
    with pytest.raises(UserError, match="at least 10 documents, and the corpus has 1"):
        wordshapes.train(["\n".join(texts)], "svd", resamples=2)

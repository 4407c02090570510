"""Phrase detection and merging, and the normalization of queries."""

import random

import pytest

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.corpus import id_stream, phrases, tokenize
from wordshapes.corpus.phrase_merging import read_phrases
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.embeddings.vocabulary import MISSING, Vocabulary

JAPANESE = {"tokenizer": "japanese"}


def generate_lines(*texts, repeat_count=20):
    """Return `repeat_count` lines for each of `texts`, with random words around the text."""
    rng = random.Random(0)
    filler_words = [f"w{number}" for number in range(60)]
    return [
        " ".join([*rng.choices(filler_words, k=5), text, *rng.choices(filler_words, k=5)])
        for text in texts * repeat_count
    ]


def get_phrases(corpus):
    return {word for word in corpus.words if "_" in word}


def test_phrases_have_at_most_four_words_and_only_inner_connectors(make_corpus):
    texts = "New York", "the Bank of England", "Sir Arthur Conan Doyle", "Lord of the Rings"
    assert not get_phrases(make_corpus(generate_lines(*texts)))
    corpus = make_corpus(generate_lines(*texts, "women's rights"), phrases=True)
    assert get_phrases(corpus) == {
        *("new_york", "bank_of_england", "sir_arthur_conan_doyle", "lord_of_the_rings"),
        "women_s_rights",
    }
    assert corpus.counts[corpus.words.index("new_york")] == 20
    assert "york" not in corpus.words
    long_phrases = get_phrases(
        make_corpus(generate_lines("one two three four five six"), phrases=True)
    )
    assert max(word.count("_") for word in long_phrases) == 3


def test_phrases_exclude_punctuation_and_function_words(make_corpus):
    texts = "Paris, France", "ends. Next", "up\ndown", "has been", "May 1999", "left (right)"
    assert not get_phrases(make_corpus(generate_lines(*texts), phrases=True))
    assert not get_phrases(make_corpus(generate_lines(*texts), phrases=True, punctuation="keep"))


@pytest.mark.slow
def test_npmi_scores_match_gensim(make_corpus, tmp_path, call_with_gensim):
    def score_phrases(lines):
        from gensim.models.phrases import Phrases

        model = Phrases(map(str.split, lines), 5, 0.5, scoring="npmi", connector_words={"of"})
        return model.export_phrases()

    lines = generate_lines("new york", "new", "york", "york", "bank of england", "bank", "england")
    make_corpus(lines, phrases=True)
    scores = {phrase.word: phrase.score for phrase in read_phrases(tmp_path / "corpus/phrases")}
    assert len(scores) == 2
    assert scores == pytest.approx(call_with_gensim(score_phrases, lines), abs=1e-6)


def test_user_phrases_are_merged(read_tokens, read_documents, capsys):
    user_phrases = ["new york", "York City Hall", "St. Louis", "ha_ha", "San José", "single"]
    texts = ["New York City Hall", "new. York, new_york new york", "St. Louis, St Louis ha ha ha"]
    read_tokens(texts, phrases=user_phrases)
    assert read_documents()[0] == [
        "new york_city_hall |",
        "new york new_york new_york |",
        "st_louis st_louis ha_ha ha |",
    ]
    assert "never merged: 'San José'." in capsys.readouterr().err


def test_user_phrases_take_precedence_over_learned_phrases(make_corpus):
    corpus = make_corpus(
        generate_lines("new york times", "hong kong"), phrases={"add": ["york times"]}
    )
    assert get_phrases(corpus) == {"york_times", "hong_kong"}


def test_phrase_below_min_count_is_not_merged(make_corpus):
    corpus = make_corpus(
        generate_lines("hong kong", "hong", "kong"), phrases=True, vocab={"min_count": 30}
    )
    assert [corpus.counts[corpus.words.index(word)] for word in ("hong", "kong")] == [40, 40]


def test_japanese_compounds_are_merged_without_underscore(make_corpus):
    corpus = make_corpus(
        generate_lines("金閣寺に行った", "清水寺を見た", "京都・大阪"), phrases=True, **JAPANESE
    )
    words = {word for word in corpus.words if not word.isascii()}
    assert words == {"金閣寺", "清水寺", "に", "を", "行っ", "見", "た", "京都", "大阪"}


@pytest.mark.slow
def test_output_is_independent_of_block_size_and_thread_count(
    make_corpus, read_outputs, tmp_path, monkeypatch
):
    rng = random.Random(0)
    words = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "of", "the", ",", "ha"]
    texts = [" ".join(rng.choices(words, k=rng.randint(0, 30))) for _ in range(300)]

    settings = {"threshold": 0.01, "min_count": 2}
    make_corpus(texts, phrases=settings)
    expected = read_outputs()
    assert len(read_phrases(tmp_path / "corpus/phrases")) > 20
    monkeypatch.setattr(phrases, "MAX_PAIRS_IN_MEMORY", 1)
    monkeypatch.setattr(id_stream, "IDS_PER_BLOCK", 50)
    monkeypatch.setattr(tokenize, "CHARACTERS_PER_BATCH", 500)
    monkeypatch.setenv("WORDSHAPES_THREADS", "3")
    make_corpus(texts, phrases=settings)
    assert read_outputs() == expected


def test_phrases_setting_parses_yaml_strings():
    assert parse_settings(TokenizeSettings, {"phrases": "true"}).phrases.learn
    assert parse_settings(TokenizeSettings, {"phrases": "false"}) == TokenizeSettings()
    with pytest.raises(UserError, match=r"phrases: should be true, .*\[New York.*'list.txt'"):
        parse_settings(TokenizeSettings, {"phrases": "list.txt"})


def find_word(words, rules, query):
    (row,) = Vocabulary(words, rules).find_rows([query])
    return None if row == MISSING else words[row]


ENGLISH_WORDS = ["new_york", "e_mail", "rock_music", "c", "fine", "café", "goose", "N", "#travel"]
JAPANESE_LEMMAS = {**JAPANESE, "lemmatize": True}


@pytest.mark.parametrize(
    ("query", "settings", "expected", "expected_in_version_1"),
    [
        ("Cafe\u0301", {}, "café", "café"),
        ("Geese", {"lemmatize": True}, "goose", "goose"),
        ("1,000", {"mask_numbers": True}, "N", "N"),
        ("New  York", {}, "new_york", None),
        ("New York", {"tokenizer": "whitespace"}, "new_york", None),
        ("E-mail", {}, "e_mail", None),
        ("Ｆine", {}, "fine", None),
        ("＃Travel", {"tokenizer": "social"}, "#travel", None),
        ("C++", {}, None, None),
        ("rock -music", {}, None, None),
        ("", {}, None, None),
        ("食べ", JAPANESE_LEMMAS, "食べる", "食べる"),
        ("行った", JAPANESE_LEMMAS, "行く", None),
        ("行った", JAPANESE, "行っ", None),
        ("配置されている", JAPANESE_LEMMAS, "配置", None),
        ("金閣 寺", JAPANESE_LEMMAS, "金閣寺", None),
        ("行かなかった", JAPANESE_LEMMAS, None, None),
        ("配置換え", JAPANESE_LEMMAS, None, None),
    ],
)
def test_query_is_normalized_with_saved_rules(
    make_corpus, query, settings, expected, expected_in_version_1
):
    words = [*ENGLISH_WORDS, "食べる", "行く", "行っ", "配置", "金閣寺"]
    assert find_word(words, make_corpus("a b", **settings).tokenize, query) == expected
    assert (
        find_word(words, {"format": "text", "field": "text", **settings}, query)
        == expected_in_version_1
    )


@pytest.mark.parametrize(
    ("text", "settings", "query", "parts"),
    [("金閣 の 寺", JAPANESE, "金閣寺", "金閣, 寺"), ("york is new", {}, "new_york", "new, york")],
)
def test_unknown_compound_error_lists_known_parts(make_corpus, text, settings, query, parts):
    corpus = make_corpus(text, **settings)
    with pytest.raises(UserError, match=f"Known parts of it: {parts}."):
        Vocabulary(corpus.words, corpus.tokenize).get_rows([query])


@pytest.mark.slow
def test_japanese_corpus_phrases_and_benchmark_coverage(make_corpus, public_data):
    corpus_path = public_data / "corpora/ja-kyoto-wiki/ja-kyoto-wiki.txt"
    corpus = make_corpus(corpus_path, phrases=True, vocab={"min_count": 5}, **JAPANESE_LEMMAS)
    assert {"金閣寺", "清水寺"} <= set(corpus.words)
    path = public_data / "similarity/ja/jwsd_score_verb.csv"
    pairs = [line.split(",")[:2] for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    vocabulary = Vocabulary(corpus.words, corpus.tokenize)
    assert sum(MISSING not in vocabulary.find_rows(pair) for pair in pairs) >= 320

import numpy as np
import pytest

TEXT = "c b a c\nrare once\né b a c z z é\n"


def test_words_are_sorted_by_count_then_code_point(make_corpus):
    corpus = make_corpus(TEXT, vocab={"min_count": 2})
    assert corpus.words == ["c", "a", "b", "z", "é"]
    assert corpus.counts.tolist() == [3, 2, 2, 2, 2]
    assert isinstance(corpus.ids, np.memmap)
    assert corpus.tokenize["tokenizer"] == "words"


@pytest.mark.parametrize(
    ("text", "vocab", "expected", "counts"),
    [
        (TEXT, {"max_size": 2}, "c a c | a c |", [3, 2]),
        ("a a b b x\ny z", {"min_count": 2, "rare": "unk"}, "a a b b ? | ? ? |", [3, 2, 2]),
        ("a a a b b x", {"max_size": 2, "rare": "unk"}, "a a a ? ? ? |", [3, 3]),
        ("a a a b b x <unk>", {"min_count": 2, "rare": "unk"}, "a a a b b ? ? |", [3, 2, 2]),
        ("<unk> <unk> a a x", {"max_size": 2, "rare": "unk"}, "? ? a a ? |", [3, 2]),
        ("a a b", {"rare": "unk"}, "a a b |", [2, 1]),
    ],
)
def test_rare_words_are_dropped_or_replaced(
    make_corpus, read_tokens, text, vocab, expected, counts
):
    assert read_tokens(text, vocab=vocab) == expected.replace("?", "<unk>")
    assert make_corpus(text, vocab=vocab).counts.tolist() == counts


SKEWED_SENTENCES = [["a"] * 90 + ["b"] * 9 + ["c"]]


def test_keep_probabilities_match_formula(make_corpus):
    assert make_corpus(
        SKEWED_SENTENCES, subsample={"threshold": 0.036}
    ).keep_probabilities == pytest.approx([0.2, 0.4**0.5, 1])
    assert make_corpus(
        SKEWED_SENTENCES, subsample={"threshold": 0}
    ).keep_probabilities.tolist() == [1, 1, 1]


@pytest.mark.slow
def test_keep_probabilities_match_gensim(make_corpus, call_with_gensim):
    def get_keep_probabilities(sentences, words):
        from gensim.models import Word2Vec

        model = Word2Vec(min_count=1, sample=0.02)
        model.build_vocab(sentences)
        return [model.wv.get_vecattr(word, "sample_int") / 2**32 for word in words]

    corpus = make_corpus(SKEWED_SENTENCES, subsample={"threshold": 0.02, "formula": "gensim"})
    expected = call_with_gensim(get_keep_probabilities, SKEWED_SENTENCES, corpus.words)
    assert corpus.keep_probabilities == pytest.approx(expected)

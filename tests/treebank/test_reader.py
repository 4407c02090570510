import gzip
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from wordshapes.core.errors import UserError
from wordshapes.treebank.reader import read_trees
from wordshapes.treebank.trees import MAX_WORDS, Sentence, compute_tree_metrics


def format_row(word_id, form, head, upos="X"):
    return f"{word_id}\t{form}\t_\t{upos}\t_\t_\t{head}\tdep\t_\t_\n"


def format_tree(*heads):
    return "".join(format_row(number, f"w{number}", head) for number, head in enumerate(heads, 1))


VALID_CONLLU = (
    f"# sent_id = a\n{format_row(1, 'café', 2)}{format_row(2, 'opens', 0)}\n"
    f"# sent_id = b\n{format_tree(0, 1)}\n"
)


@pytest.fixture
def read_sentences(tmp_path):
    def read_sentences(content, name="träd bank.conllu", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trees(tmp_path / name, **settings)

    return read_sentences


def test_valid_file_is_parsed(read_sentences):
    first, second = read_sentences(VALID_CONLLU)
    assert (first.id, first.words, first.heads) == ("a", ["café", "opens"], [2, 0])
    assert (second.id, second.number, second.relations) == ("b", 1, ["dep", "dep"])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + VALID_CONLLU,
        VALID_CONLLU.replace("# sent_id = b", "\ufeff# sent_id = b"),
        VALID_CONLLU.replace("\n", "\r\n"),
        VALID_CONLLU.replace("\n", "\r"),
        VALID_CONLLU.rstrip(),
        "\n\n" + VALID_CONLLU.replace("\n\n", "\n\n \n\n"),
        VALID_CONLLU.replace("\n\n", "\n" + "\t" * 9 + "\n").replace("= a", "= a" + "\t" * 9),
        VALID_CONLLU.replace("\t_\n", "\t_ \n"),
        VALID_CONLLU.replace("\t_\t_\n", "\t\t\n"),
        "# a heading of its own\n\n" + VALID_CONLLU,
        unicodedata.normalize("NFD", VALID_CONLLU),
    ],
)
def test_formatting_variants_give_identical_sentences(read_sentences, content):
    assert read_sentences(content) == read_sentences(VALID_CONLLU)


def test_compressed_and_non_utf8_files_are_read(read_sentences):
    assert read_sentences(
        gzip.compress(VALID_CONLLU.encode()), "trees.conllu.gz"
    ) == read_sentences(VALID_CONLLU)
    assert read_sentences(VALID_CONLLU.encode("cp1252"), encoding="cp1252") == read_sentences(
        VALID_CONLLU
    )
    with pytest.raises(UserError, match="line 2: the text is not utf-8.*`encoding`"):
        read_sentences(VALID_CONLLU.encode("cp1252"))


def test_conll_x_is_parsed(read_sentences):
    text = "1\tGo\tgo\tVB\tVB\t_\t0\tROOT\t0\tROOT\n2\t.\t.\t.\t.\t_\t1\tP\t1\tP\n"
    (sentence,) = read_sentences(text, "wsj.conllx")
    assert (sentence.id, sentence.heads) == ("wsj.conllx:1", [0, 1])
    assert sentence.get_punctuation_mask("xpos") == [False, True]


def test_ranges_and_empty_nodes_are_skipped(read_sentences):
    text = (
        format_row(1, "I", 4)
        + format_row("2-3", "don't", "_")
        + format_row(2, "do", 4)
        + format_row(3, "n't", 4)
    )
    (sentence,) = read_sentences(text + format_row("3.1", "went", "_") + format_row(4, "go", 0))
    assert (sentence.words, sentence.heads) == (["I", "do", "n't", "go"], [4, 4, 4, 0])


def test_unusual_forms_are_preserved(read_sentences):
    forms = ["#", "_", "New York", "10  000", "##ing", '"', "a\u2028b", "\xa0", "null"]
    (sentence,) = read_sentences(
        "".join(format_row(n, form, min(n - 1, 1)) for n, form in enumerate(forms, 1))
    )
    assert sentence.words == forms


def test_single_word_and_punctuation_only_sentences_are_parsed(read_sentences):
    single_word, punctuation_only = read_sentences(
        format_tree(0) + "\n" + format_row(1, "?", 0, "PUNCT") + format_row(2, "!", 1, "PUNCT")
    )
    assert single_word.heads == [0]
    assert (
        punctuation_only.get_punctuation_mask("upos")
        == punctuation_only.get_punctuation_mask("form")
        == [True, True]
    )


@pytest.mark.parametrize(
    "invalid_sentence, line, message",
    [
        (format_tree(0, 3, 2), 5, "cycle through word 2"),
        (format_tree(2, 1), 4, "cycle through word 1"),
        (format_tree(0, 2), 5, "cycle through word 2"),
        (format_tree(0, 0), 5, "a second root .* after line 4"),
        (format_tree(0, "_"), 5, "HEAD should be .* not '_'"),
        (format_tree(0, -1), 5, "HEAD should be"),
        (format_tree(0, 7), 5, "HEAD is 7, but the sentence has 2 words"),
        (format_tree(0) + "2\tshort\t_\n", 5, "10 tab-separated columns, not 3"),
        (format_tree(0).replace("\t", " "), 4, "10 tab-separated columns"),
        (format_tree(0) + format_row(2, "a\tb", 1), 5, "not 11"),
        (format_tree(0) + format_row(3, "gap", 1), 5, "ID should be 2"),
        (format_tree(0) + format_tree(0), 5, "blank line between sentences"),
        (format_row("02-Mar", "date", "_"), 4, "ID should be 1, not '02-Mar'"),
        (format_row(1, "", 0), 4, "FORM column is empty"),
        (format_row("1-2", "alone", "_"), 4, "no words"),
        (format_tree(*range(MAX_WORDS + 1)), 4, "the limit is 2,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_sentence_error_reports_id_and_line_number(
    read_sentences, invalid_sentence, line, message
):
    with pytest.raises(UserError, match=rf"bank.conllu, line {line} \(sentence bad\): .*{message}"):
        read_sentences(f"{format_tree(0)}\n# sent_id = bad\n{invalid_sentence}")


def test_treebank_with_redacted_words_is_rejected(read_sentences):
    with pytest.raises(UserError, match="most words are `_`.*README"):
        read_sentences(
            "# sent_id = x\n"
            + format_row(1, "_", 0)
            + format_row(2, "_", 1)
            + format_row(3, ".", 1)
        )


def test_empty_file_is_rejected(read_sentences):
    with pytest.raises(UserError, match="no sentences"):
        read_sentences("\n# only a comment\n")


def test_punctuation_mask_depends_on_rule():
    sentence = Sentence(["-", "$", ","], upos=["PUNCT", "SYM", "PUNCT"], xpos=["HYPH", "$", ","])
    assert sentence.get_punctuation_mask("upos") == [True, False, True]
    assert sentence.get_punctuation_mask("xpos") == [False, False, True]
    assert replace(sentence, words=["。", "a.", "..."]).get_punctuation_mask("form") == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("length", [1, 2, 7, 40])
def test_distances_and_depths_match_scipy(length):
    rng = np.random.default_rng(length)
    heads = np.zeros((20, length), int)
    for tree in heads:
        order = rng.permutation(length)
        tree[order[1:]] = [order[rng.integers(k)] + 1 for k in range(1, length)]
    for tree, distances, depths in zip(heads, *compute_tree_metrics(heads), strict=True):
        paths = shortest_path(np.eye(length + 1)[tree, 1:].copy(), directed=False)
        assert (distances == paths).all()
        assert (depths == paths[tree.argmin()]).all()


def test_skip_bad_skips_and_counts_invalid_sentences(tmp_path, capsys):
    valid_tree, invalid_tree = (f"1\tGo\t_\tVERB\t_\t_\t{head}\troot\t_\t_\n\n" for head in (0, 7))
    (path := tmp_path / "a.conllu").write_text(valid_tree + invalid_tree + valid_tree)
    assert [sentence.number for sentence in read_trees(path, skip_bad=True)] == [0, 2]
    assert f"Skipped 1 of 3 sentences. The first: {path}, line 3" in capsys.readouterr().err
    path.write_text(valid_tree + invalid_tree + invalid_tree)
    with pytest.raises(UserError, match="Most sentences are invalid"):
        read_trees(path, skip_bad=True)


def test_workbook_error_names_file_type(read_sentences):
    with pytest.raises(UserError, match="this is a Word, Excel or OpenDocument file"):
        read_sentences(b"PK\x03\x04\x14\0\xff", encoding="latin-1")

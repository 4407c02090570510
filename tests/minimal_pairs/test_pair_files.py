import pytest

from wordshapes.core.errors import UserError
from wordshapes.minimal_pairs.reader import MinimalPair, read_pairs
from wordshapes.minimal_pairs.settings import MinimalPairSettings


def read_text(tmp_path, name, text, **settings):
    (tmp_path / name).write_text(text, "utf-8")
    return read_pairs(MinimalPairSettings(path=tmp_path, encoder="", **settings))


def test_table_with_title_and_own_columns(tmp_path):
    text = '\ufeffMy pairs\n\nGood;Bad\n"Yes; it  is.";Yes it are.\n;\n'
    pairs = read_text(tmp_path, "mine.csv", text, good_column="good", bad_column="bad")
    assert pairs == [MinimalPair("Yes; it is.", "Yes it are.", "mine")]


def test_blimp_record(tmp_path):
    text = '{"sentence_good": "a", "sentence_bad": "b", "UID": "x", "one_prefix_method": true}\n'
    assert read_text(tmp_path, "a.jsonl", text) == [MinimalPair("a", "b", "x", True)]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.csv", "good,bad\na,b\n", "line 2: there is no column 'sentence_good'"),
        ("a.csv", "sentence_good,sentence_bad\na\n", "line 2: sentence_bad should be text"),
        ("a.csv", "sentence_good,sentence_bad\nYes, a,b\n", "line 2: it has 3 cells"),
        ("a.jsonl", "[1]\n", "line 1: expected one JSON object"),
        ("a.csv", "", "has no pairs"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read_text(tmp_path, name, text)

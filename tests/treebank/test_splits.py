import pytest

from wordshapes.core.errors import UserError
from wordshapes.treebank.settings import TreebankSettings
from wordshapes.treebank.splits import (
    SPLITS,
    format_split_sizes,
    load_split,
    read_treebank,
    write_treebank,
)


@pytest.fixture
def make_treebank(tmp_path):
    """A function that writes and reads one-word sentences. `sizes` maps file names to counts."""

    def make_treebank(sizes, path="", seed=0, identical=False):
        for name, size in sizes.items():
            rows = (
                f"1\t{'' if identical else name}{n}\t_\tX\t_\t_\t0\troot\t_\t_" for n in range(size)
            )
            (tmp_path / name).write_text("".join(f"# sent_id = s\n{row}\n\n" for row in rows))
        return read_treebank(TreebankSettings(path=tmp_path / path, split_seed=seed))

    return make_treebank


def get_first_words(sentences):
    return [sentence.words[0] for sentence in sentences]


def get_sources_and_sizes(treebank):
    return [({s.source for s in treebank[split]}, len(treebank[split])) for split in SPLITS]


def test_ud_directory_is_read_by_split_and_round_trips(make_treebank, tmp_path):
    files = {"x-ud-train-a.conllu": 3, "x-ud-train-b.conllu": 2, "x-ud-dev.conllu": 1}
    ignored_files = {"x-ud-test.txt": 9, ".DS_Store": 1, "._x-ud-dev.conllu": 1, "README.md": 1}
    treebank = make_treebank(files | {"X-UD-Test.conllu": 4} | ignored_files)
    assert get_sources_and_sizes(treebank) == [({"train"}, 5), ({"dev"}, 1), ({"test"}, 4)]
    assert [sentence.number for sentence in treebank["train"]] == [0, 1, 2, 3, 4]
    assert len({sentence.id for sentence in treebank["train"]}) == 5

    write_treebank(treebank, tmp_path / "out")
    assert {split: load_split(tmp_path / "out", split) for split in SPLITS} == treebank


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"dev.conllu": 20, "test.conllu": 5}, [({"dev"}, 18), ({"dev"}, 2), ({"test"}, 5)]),
        ({"train.conllu": 20, "test.conllu": 5}, [({"train"}, 18), ({"train"}, 2), ({"test"}, 5)]),
        ({"train.conllu": 20, "valid.conllu": 5}, [({"train"}, 18), ({"dev"}, 5), ({"train"}, 2)]),
        ({"test.conllu": 20}, [({"all"}, 16), ({"all"}, 2), ({"all"}, 2)]),
        ({"latest.conll": 10, "news.conll": 10}, [({"all"}, 16), ({"all"}, 2), ({"all"}, 2)]),
    ],
)
def test_missing_splits_are_sampled_without_overlap(make_treebank, files, expected):
    treebank = make_treebank(files)
    assert get_sources_and_sizes(treebank) == expected
    assert len({word for split in treebank.values() for word in get_first_words(split)}) == sum(
        files.values()
    )


def test_summary_names_source_of_sampled_split(make_treebank):
    assert format_split_sizes(make_treebank({"dev.conllu": 20, "test.conllu": 5})) == (
        "18 train sentences (drawn from dev), 2 dev sentences, 5 test sentences"
    )


def test_split_seed_determines_splits(make_treebank):
    first, repeated_splits, reseeded_splits = (
        make_treebank({"a.conllu": 50}, "a.conllu", seed) for seed in (0, 0, 1)
    )
    assert first == repeated_splits
    assert get_first_words(first["test"]) != get_first_words(reseeded_splits["test"])


@pytest.mark.parametrize(
    "files, message",
    [
        ({"a.conllu": 2}, "too few"),
        ({"notes.txt": 2}, "no file whose name ends in .conllu"),
        ({"train.conllu": 9, "extra.conllu": 2}, "extra.conllu: its split is ambiguous"),
        ({"train-dev.conllu": 9, "test.conllu": 2}, "train-dev.conllu: its split is ambiguous"),
        ({"train.conllu": 9, "dev.conllu": 3, "test.conllu": 3}, "dev and test .* same sentences"),
    ],
)
def test_invalid_directory_is_rejected(make_treebank, files, message):
    with pytest.raises(UserError, match=message):
        make_treebank(files, identical=True)


def test_invalid_sentence_error_suggests_skip_bad(tmp_path):
    rows = (f"1\tw{n}\t_\tX\t_\t_\t{7 * (n == 2)}\troot\t_\t_\n\n" for n in range(20))
    (path := tmp_path / "a.conllu").write_text("".join(rows))
    with pytest.raises(UserError, match="line 5 .* set `skip_bad: true`"):
        read_treebank(TreebankSettings(path=path))
    assert sum(map(len, read_treebank(TreebankSettings(path=path, skip_bad=True)).values())) == 19

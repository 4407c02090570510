import numpy as np
import pytest

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_params
from wordshapes.evaluation import neighbor_index
from wordshapes.evaluation.model_scoring import score_model
from wordshapes.study.validation import validate_params


@pytest.mark.parametrize("shape", ["vectors", "boxes"])
def test_neighbor_table_matches_most_similar(study, shape, monkeypatch):
    for name, value in {"MAX_INDEXED_WORDS": 20, "_BLOCK_SIZE": 300, "_SEGMENT_COUNT": 9}.items():
        monkeypatch.setattr(neighbor_index, name, value)
    model = study.build_model(0.3, shape=shape)
    table = neighbor_index.build_neighbor_index(model, ["word50", "word1", "no such word"])
    assert table["words"][: len(table["near"])] == [*model.words[:20], "word50"]
    for word, indices, scores in zip(table["words"], table["near"], table["scores"], strict=False):
        words, similarities = zip(*model.most_similar(word, 8), strict=True)
        assert tuple(table["words"][index] for index in indices) == words
        assert scores == pytest.approx(100 * np.array(similarities), abs=0.51)
    assert len(table["overlaps"]) == (21 if shape == "boxes" else 0)


@pytest.mark.parametrize("shape", ["vectors", "boxes", "subwords"])
def test_neighbor_table_recurrence_matches_model(study, shape):
    model = study.build_model(0.3, shape=shape, resample_count=7)
    table = neighbor_index.build_neighbor_index(model)
    expected = [
        [7 * fraction for *_, fraction in model.recurrence(word, 8)] for word in model.words
    ]
    assert table["recurs"] == np.round(expected).tolist()
    assert len(np.unique(table["recurs"])) > 4


def test_overlaps_are_conditionals_of_nearest_neighbors(study):
    model = study.build_model(0.3, shape="boxes")
    table = neighbor_index.build_neighbor_index(model)
    word, neighbors = table["words"][0], [table["words"][index] for index in table["near"][0][:3]]
    expected = [-100 * np.log10(model.conditional(neighbor, word)) for neighbor in neighbors]
    assert table["overlaps"][0] == pytest.approx(expected, abs=0.51)


def test_report_settings_select_words_and_queries(study):
    model = study.build_model(0.3, shape="boxes")
    details = score_model(model, {}, [], ["WORD7", "京都", "nope"], ["word1 & word2"]).details
    assert {point["group"] for point in details["word_map"]} == {"word7", "京都"}
    assert {"word7", "京都"} <= set(details["box_view"]["words"])
    answers = {record["query"]: record for record in details["queries"]}
    assert list(answers) == ["WORD7", "京都", "nope", "word1 & word2"]
    assert (answers["nope"]["missing"], answers["nope"]["words"]) == (["nope"], [])
    assert answers["word1 & word2"]["words"][0] == model.most_similar("word1 & word2")[0][0]


@pytest.mark.parametrize(
    "section, message",
    [
        ("{word: [a]}", "report.word: no such setting. Did you mean 'words'"),
        ("{queries: [a &]}", "report.queries: The query 'a &' should end with a word"),
    ],
)
def test_invalid_report_setting_error_names_the_key(section, message):
    with pytest.raises(UserError, match=message):
        validate_params(parse_params(f"report: {section}"))

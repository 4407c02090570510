"""Each table format gives the same text column and metadata columns."""

import gzip
import io
import lzma

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import wordshapes
from wordshapes.core.errors import UserError

CSV = 'id,date,text\n007,2020-01-05,"the cat sat,\non a ""mat"""\n8,,\n9,2021-02-06,café; open\n'
FRAME = pl.read_csv(CSV.encode(), infer_schema=False)
TEXTS = ["the cat sat | on a mat |", "", "café open |"]
COLUMNS = FRAME.drop("text").to_dicts()


def write_to_bytes(write_file):
    write_file(buffer := io.BytesIO())
    return buffer.getvalue()


def make_workbook(**sheets):
    def write_file(buffer):
        with xlsxwriter.Workbook(buffer) as excel_file:
            for title, rows in sheets.items():
                sheet = excel_file.add_worksheet(title)
                for row_index, row in enumerate(rows):
                    sheet.write_row(row_index, 0, row)

    return write_to_bytes(write_file)


ROWS = [FRAME.columns, *FRAME.rows()]
SEMICOLON_CSV = FRAME.write_csv(separator=";")
VARIANTS = {
    "plain.csv": (CSV, {}),
    "named.csv": (CSV, {"field": "text"}),
    "other name.csv": (CSV.replace("text", "Body "), {"field": "body"}),
    "windows.CSV": ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
    "mac.csv": (CSV.replace("\n", "\r"), {}),
    "semicolons.csv": (SEMICOLON_CSV.encode("cp1252"), {"encoding": "cp1252"}),
    "sep declaration.csv": ("sep=;\n" + SEMICOLON_CSV, {}),
    "title.csv": ("Talks, 2020\n,,\n\n".replace(", ", " ") + CSV + ",,\n", {}),
    "concatenated.csv": (CSV.replace("8,,", "id,date,text\n8,,"), {}),
    "trailing delimiter.csv": (FRAME.write_csv(line_terminator=",\n"), {}),
    "tabs.tsv": (FRAME.write_csv(separator="\t"), {}),
    "unicode.txt": (
        FRAME.write_csv(separator="\t").encode("utf-16"),
        {"format": "tsv", "encoding": "utf-16"},
    ),
    "compressed.csv.xz": (lzma.compress(CSV.encode()), {}),
    "table[1].parquet": (write_to_bytes(FRAME.write_parquet), {}),
    "compressed.parquet.gz": (gzip.compress(write_to_bytes(FRAME.write_parquet)), {}),
    "records.jsonl": (FRAME.write_ndjson(), {}),
    "book.xlsx": (make_workbook(empty=[], talks=[["Talks"], [], *ROWS]), {}),
    "sheets.xlsx": (make_workbook(notes=[["text"], ["no no"]], talks=ROWS), {"sheet": "talks"}),
    "notes.xlsx": (make_workbook(talks=[["Exported", "2020", "Wave", "2"], [], *ROWS]), {}),
    "notes.csv": ("Exported,2020,Wave,2\n,,,\n" + CSV, {}),
    "r.csv": (FRAME.write_csv(null_value="NA", quote_style="non_numeric"), {}),
    "pandas frame": (pd.DataFrame(FRAME.to_dicts()), {}),
    "frame": (FRAME, {}),
    "lazy frame": (FRAME.rename({"text": "body"}).lazy(), {"field": "body"}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_table_variants_give_identical_documents(make_corpus, read_documents, name):
    content, settings = VARIANTS[name]
    make_corpus(content, name, **settings)
    assert read_documents() == (TEXTS, COLUMNS)


def test_workbook_numbers_and_crlf_are_read(make_corpus, read_documents):
    make_corpus(make_workbook(talks=[["year", "text"], [1790, "a b\r\nc d"]]), "book.xlsx")
    assert read_documents() == (["a b | c d |"], [{"year": "1790"}])


@pytest.mark.parametrize(
    ("content", "name", "settings", "expected"),
    [
        (
            "番号,本文\n1,寺 の 鐘".encode("cp932"),
            "a.csv",
            {"field": "本文", "encoding": "cp932"},
            "寺 の 鐘",
        ),
        ("speech\nyes, we can\n", "a.csv", {"field": "speech"}, "yes we can"),
        ("speech\nyes we can\n", "a.csv", {}, "yes we can"),
        ('id\ttext\n1\t"so he said\n', "a.tsv", {"quoted": False}, "so he said"),
        ('id,text\n1,a 5" disk\n', "a.csv", {}, "a 5 disk"),
        ("id,text\n1,a b", "a.csv", {"format": "text"}, "id text | 1 a b"),
    ],
)
def test_text_column_is_read_with_settings(read_tokens, content, name, settings, expected):
    assert read_tokens(content, name, **settings) == f"{expected} |"


def test_cell_longer_than_csv_field_limit_is_read(make_corpus):
    assert (
        make_corpus(f'id,text\n1,"{"one, two " * 20_000}"\n', "a.csv").counts.tolist()
        == [20_000] * 2
    )


@pytest.mark.parametrize(
    ("content", "name", "settings", "message"),
    [
        ("id,title,body\n1,a b,c d\n", "a.csv", {}, "tokenize.field.*'id', 'title', 'body'"),
        (",type,body\n1,text,c d\n", "a.csv", {}, "no columns are called 'text'"),
        ("text,text\na b,c d\n", "a.csv", {}, "2 columns"),
        ("no header here\nnor here\n", "a.csv", {}, "tokenize.field"),
        (SEMICOLON_CSV, "a.csv", {"field": "txt"}, "'txt'.*'id', 'date', 'text'"),
        (CSV + "10,2022,one, two\n", "a.csv", {}, "line 6: the row has 4 cells"),
        (CSV + "10,20", "a.csv", {}, "line 6: the row has 2 cells"),
        (CSV[:40], "a.csv", {}, "line 2: a cell opens"),
        ("", "a.csv", {}, "no words"),
        (pl.DataFrame({"text": [1], "b": ["a"]}), "", {}, "row 1: no text under 'text'.*: b"),
        (VARIANTS["sheets.xlsx"][0], "a.xlsx", {}, "tokenize.sheet.*notes, talks"),
        (VARIANTS["book.xlsx"][0][:-99], "a.xlsx", {}, "corrupt"),
        (write_to_bytes(FRAME.write_parquet)[:-9], "a.parquet", {}, "truncated"),
        ("a b", "a.txt", {"field": "text"}, "tokenize.field` has no effect on text"),
        (CSV, "a.csv", {"sheet": "one"}, "tokenize.sheet` has no effect"),
        (VARIANTS["book.xlsx"][0], "a.xlsx", {"encoding": "cp932"}, "encoding` has no effect"),
        (["a b"], "", {"field": "text"}, "field` has no effect"),
        (FRAME, "", {"format": "csv"}, "format` has no effect"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_invalid_or_ambiguous_table_is_rejected(make_corpus, content, name, settings, message):
    with pytest.raises(UserError, match=message):
        make_corpus(content, name, **settings)


@pytest.mark.slow
def test_train_accepts_data_frame():
    model = wordshapes.train(FRAME, "svd", dim=2, vocab={"min_count": 1})
    assert sorted(model.words) == ["a", "café", "cat", "mat", "on", "open", "sat", "the"]


@pytest.mark.slow
def test_state_of_the_union_documents_and_columns(make_corpus, read_documents, public_data):
    make_corpus(public_data / "corpora/sotu/sotu.csv.xz")
    texts, columns = read_documents()
    assert len(texts) == 233
    assert texts[0].startswith("fellow citizens of the senate")
    assert columns[0] == {"year": "1790", "name": "George Washington", "party": "none"}


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_unmatched_quote_does_not_merge_rows(make_corpus, read_documents, name, delimiter):
    content = 'id;text\n1;"we plant\n2;we cut\n3;a nail of 3"\n4;a river\n'.replace(";", delimiter)
    with pytest.raises(UserError, match="line 2: .*quoted: true.*tokenize.quoted: false"):
        make_corpus(content, name)
    make_corpus(content, name, quoted=False)
    assert read_documents()[0] == ["we plant |", "we cut |", "a nail of 3 |", "a river |"]
    make_corpus(content, name, quoted=True)
    assert len(read_documents()[0]) == 2


@pytest.mark.parametrize("texts", [["yes, we\ncan, too"], ["a b\nc d", "we pay\n1,000 yen"]])
def test_multiline_cells_from_pandas_are_not_split_into_rows(make_corpus, read_documents, texts):
    make_corpus(pd.DataFrame({"text": texts}).to_csv(), "a.csv")
    assert len(read_documents()[0]) == len(texts)


def test_r_row_names_in_tsv_are_read(make_corpus, read_documents):
    make_corpus('"party"\t"text"\n"1"\t"Green"\t"a b"\n"2"\t"Blue"\t"c d"\n', "a.tsv")
    texts, columns = read_documents()
    assert (texts, [row["party"] for row in columns]) == (["a b |", "c d |"], ["Green", "Blue"])
    make_corpus('"text"\n"1"\t"a b"\n"2"\t"c d"\n', "a.tsv")
    assert read_documents()[0] == texts


def test_na_is_missing_value_by_default(make_corpus, read_documents, capsys):
    content = '"author","text"\nNA,"na is sodium"\n"Bo",NA\n'
    make_corpus(content, "a.csv")
    assert read_documents() == (["na is sodium |", ""], [{"author": None}, {"author": "Bo"}])
    assert "line 2: cells that match `tokenize.missing_values`" in capsys.readouterr().err
    make_corpus(content, "a.csv", missing_values=[])
    assert read_documents() == (["na is sodium |", "na |"], [{"author": "NA"}, {"author": "Bo"}])


def test_nan_in_parquet_is_missing_value(make_corpus, read_documents):
    frame = pl.DataFrame({"text": ["a b", "c d"], "x": [0.5, float("nan")], "name": ["nan", "NA"]})
    make_corpus(write_to_bytes(frame.write_parquet), "a.parquet")
    assert read_documents()[1] == [{"x": "0.5", "name": "nan"}, {"x": None, "name": "NA"}]


def test_merged_cell_value_applies_to_each_row(make_corpus, read_documents, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as excel_file:
        excel_file.add_worksheet("empty")
        sheet = excel_file.add_worksheet("Q&A")
        sheet.merge_range("Z2:AA2", "A title")
        sheet.write_row("Z3", ["party", "text"])
        sheet.merge_range("Z4:Z5", "Green")
        sheet.write_column("AA4", ["a b", "c d", "e f"])
    make_corpus(path)
    assert read_documents()[1] == [{"party": "Green"}, {"party": "Green"}, {"party": None}]


def test_oversized_workbook_is_rejected(read_tokens, tmp_path, monkeypatch):
    def write_workbook(distant_value):
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as excel_file:
            sheet = excel_file.add_worksheet()
            sheet.write_column("A1", ["text", "a b"])
            sheet.write("XFD4000", distant_value, excel_file.add_format({"bold": True}))
        return path

    assert read_tokens(write_workbook(None)) == "a b |"
    with pytest.raises(UserError, match="cell XFD4000, the sheet spans over 50,000,000 cells"):
        read_tokens(write_workbook(" "))
    monkeypatch.setattr("wordshapes.readers.workbooks.MAX_UNPACKED_BYTES", 100)
    with pytest.raises(UserError, match="unpacks to over 2 GiB"):
        read_tokens(write_workbook(None))


def test_html_tags_in_cells_are_removed(read_tokens):
    text = "A <a href='x'>film</a>.<br /><BR>I <i>liked</i> <unk> if a<b and c>d"
    expected = "a film i liked <unk> if a b and c d |"
    assert read_tokens(f'label,text\npos,"{text}"\n', "a.csv") == read_tokens([text]) == expected
    assert read_tokens(["a <br> b"], tokenizer="whitespace") == "a <br> b |"

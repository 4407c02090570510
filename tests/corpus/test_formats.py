import json

import numpy as np
import pytest

from wordshapes.core.errors import UserError
from wordshapes.corpus.texts import Texts

WIKIEXTRACTOR_TEXT = '<doc id="1" url="u" title="Pear">\nPear\n\nA sweet fruit.\n</doc>\n'
MEDIAWIKI_DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">
<siteinfo><sitename>Fruit</sitename></siteinfo>
<page><title>Pear</title><ns>0</ns>
<revision><text>An older text.</text></revision>
<revision><text>{{Infobox|a=b}}A '''pear''' is a [[Fruit|sweet fruit]].&lt;ref&gt;Book&lt;/ref&gt;
It grows on [[tree]]s.</text></revision></page>
<page><title>Pears</title><ns>0</ns><redirect title="Pear"/>
<revision><text>#REDIRECT [[Pear]]</text></revision></page>
<page><title>Talk:Pear</title><ns>1</ns><revision><text>Some talk.</text></revision></page>
<page><title>Blank</title><ns>0</ns><revision><text/></revision></page>
</mediawiki>
"""


def test_wikiextractor_tags_are_removed(read_tokens):
    assert (
        read_tokens(WIKIEXTRACTOR_TEXT * 2, format="wikiextractor")
        == "pear | a sweet fruit | pear | a sweet fruit |"
    )


@pytest.mark.parametrize("tokenizer, expected", [("words", "at t"), ("whitespace", "at&t")])
def test_wikiextractor_entities_are_unescaped(read_tokens, tokenizer, expected):
    text = '<doc id="1" title="A">\nAT&amp;T grew\n</doc>\n'
    assert read_tokens(text, format="wikiextractor", tokenizer=tokenizer) == f"{expected} grew |"


HORIZONTAL_RULE = "-" * 55
AOZORA_WORK = f"""古寺
見本

{HORIZONTAL_RULE}
【テキスト中に現れる記号について】

《》：ルビ
{HORIZONTAL_RULE}

　｜古寺《ふるでら》の鐘《かね》［＃「鐘」に傍点］が鳴る。
森※［＃「區＋鳥」、第3水準1-94-69］外［＃「※［＃「口＋世」、U+546D、1-2］」に傍点］の本

底本：「見本」
入力：某
"""


def test_aozora_markup_is_removed_and_heading_becomes_columns(read_tokens, read_documents):
    settings = {"format": "aozora", "tokenizer": "japanese"}
    content = AOZORA_WORK.replace("\n", "\r\n").encode("cp932")
    assert read_tokens(content, **settings) == "古寺 の 鐘 が 鳴る | 森 鷗外 の 本 |"
    assert read_documents()[1] == [{"title": "古寺", "byline": "見本"}]


def test_concatenated_aozora_works_lose_no_text(read_tokens):
    settings = {"format": "aozora", "encoding": "utf-8", "tokenizer": "japanese"}
    complete_work = AOZORA_WORK + "入力、校正、制作にあたったのは、ボランティアの皆さんです。\n"
    assert read_tokens(complete_work * 2, **settings).count("鐘") == 2
    with pytest.raises(UserError, match="more text follows the colophon"):
        read_tokens(AOZORA_WORK * 2, **settings)


@pytest.mark.parametrize(
    ("source", "settings", "texts", "columns"),
    [
        ("\na b! A c\nx\n\nc b a\n\n", {"split_sentences": True}, ",a b | a c |,,,c b a |,", None),
        (["a b\nb a", "", "x a b", "y"], {}, "a b | b a |,,a b |,", None),
        (
            WIKIEXTRACTOR_TEXT + WIKIEXTRACTOR_TEXT.replace('"Pear"', '"A &amp; "B""'),
            {"format": "wikiextractor"},
            "pear | a sweet fruit |,pear | a sweet fruit |",
            [{"id": "1", "url": "u", "title": title} for title in ("Pear", 'A & "B"')],
        ),
        (
            MEDIAWIKI_DUMP.replace("It grows", "Pear"),
            {"format": "mediawiki"},
            "a pear a | pear |,",
            [{"id": None, "title": "Pear"}, {"id": None, "title": "Blank"}],
        ),
        (
            '{"text": "a b a b", "n": 1, "tags": [1]}\n{"text": null, "n": "x", "by": "me"}',
            {"name": "posts.jsonl"},
            "a b a b |,",
            [{"n": "1", "by": None}, {"n": "x", "by": "me"}],
        ),
        ([{"text": "a b a b", "n": 1}], {}, "a b a b |", [{"n": "1"}]),
    ],
    ids=["lines", "texts", "wikiextractor", "mediawiki", "jsonl", "records"],
)
def test_document_boundaries_are_preserved_when_words_are_dropped(
    make_corpus, read_documents, source, settings, texts, columns
):
    make_corpus(source, vocab={"min_count": 2}, **settings)
    assert read_documents() == (texts.split(","), columns or [])


def test_each_file_in_directory_is_one_document(make_corpus, read_documents, tmp_path):
    (tmp_path / "texts/old").mkdir(parents=True)
    for name, text in {"a.txt": "a b\nc d", "b.txt": "", "old/c.csv": "n,text\n7,e f"}.items():
        (tmp_path / "texts" / name).write_text(text)
    make_corpus(tmp_path / "texts")
    texts, columns = read_documents()
    assert texts == ["a b | c d |", "", "e f |"]
    assert [tuple(row.values()) for row in columns] == [
        ("a.txt", None),
        ("b.txt", None),
        ("old/c.csv", "7"),
    ]


def test_mediawiki_reads_only_article_prose(read_tokens):
    assert (
        read_tokens(MEDIAWIKI_DUMP, format="mediawiki")
        == "a pear is a sweet fruit | it grows on trees |"
    )


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("a [[File:x.png|thumb|200px|The [[Pear|pear]] tree]] b", "a | the pear tree | b |"),
        ("a [[Image:x.png|thumb|200px]] b [[Category:Fruit]]", "a b |"),
        ("a [[Datei:x.png|mini|Birne]] [[Star Trek: Voyager]]", "a | birne | star trek voyager |"),
        ("== Uses ==\na [https://example.org the site] b", "uses | a the site b |"),
        ("a\n{| class=wide\n| cell\n|}\nb &lt;math&gt;x^2&lt;/math&gt; c", "a | b c |"),
        ("{{cite|title=''open}}a&amp;nbsp;b&lt;br&gt;c &lt;!-- hidden --&gt;__NOTOC__", "a b c |"),
    ],
)
def test_mediawiki_markup_is_stripped(read_tokens, wikitext, expected):
    dump = f"""<mediawiki><siteinfo><namespace key="6">Datei</namespace></siteinfo>
<page><revision><text>{wikitext}</text></revision></page></mediawiki>"""
    assert read_tokens(dump, format="mediawiki") == expected


def test_truncated_dump_is_rejected(read_tokens):
    with pytest.raises(UserError, match="text.txt: the dump is truncated.*line"):
        read_tokens(MEDIAWIKI_DUMP[:-40], format="mediawiki")


def test_jsonl_reads_text_field(read_tokens):
    records = [{"body": "One two\r\nthree four"}, {"body": None}, {"body": "café \ud83d x\u2028y"}]
    text = "\n\n".join(map(json.dumps, records))
    assert read_tokens(text, format="jsonl", field="body") == "one two | three four | café x y |"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "one complete JSON object"),
        ('["a", "b"]', "one complete JSON object"),
        ('{"Text": "a b"}', "tokenize.field.*Did you mean 'Text'"),
        ('{"text": 3}', "no text under 'text'"),
    ],
)
def test_invalid_record_error_reports_line_number(read_tokens, line, message):
    with pytest.raises(UserError, match=f"line 3: .*{message}"):
        read_tokens('{"text": "a b"}\n\n' + line, format="jsonl")


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (WIKIEXTRACTOR_TEXT, "wikiextractor"),
        (MEDIAWIKI_DUMP, "mediawiki"),
        ('{"text": "a"}', "jsonl"),
    ],
)
def test_markup_without_format_setting_is_rejected(read_tokens, text, format):
    with pytest.raises(UserError, match=f"tokenize.format: {format}"):
        read_tokens(text)


@pytest.mark.parametrize("text", ['[{"text": "a b"}]', '[\n  {\n    "text": "a b c"\n  }\n]'])
def test_json_array_is_rejected(read_tokens, text):
    with pytest.raises(UserError, match="JSON.*tokenize.format: jsonl"):
        read_tokens(text, "talks.json")


def test_texts_and_token_lists_are_read_from_memory(read_tokens):
    assert read_tokens(iter(["One, two.", "Three\nfour five"])) == "one two | three | four five |"
    assert (
        read_tokens(iter([["E-mail", "New York", "!"], [], ["a", "b"]]))
        == "e-mail new_york ! | a b |"
    )
    with pytest.raises(UserError, match="no words"):
        read_tokens([])


@pytest.mark.parametrize("missing_value", [None, float("nan"), np.float64("nan")])
def test_missing_text_is_empty_document(make_corpus, read_documents, missing_value):
    make_corpus([missing_value, "A, b", missing_value])
    assert read_documents()[0] == ["", "a b |", ""]
    make_corpus(iter([missing_value, ["A,", "b"]]))
    assert read_documents()[0] == ["", "a, b |"]


def test_dict_source_is_rejected(make_corpus):
    with pytest.raises(UserError, match="not a dict"):
        make_corpus({"the first title": "a b", "the second title": "c d"})
    for texts in {"a title": "a b"}, [{"text": "a b"}]:
        with pytest.raises(UserError, match=r"list of (texts|words)"):
            Texts.from_texts(texts, {}, [])


@pytest.mark.slow
def test_starter_dump_token_count(make_corpus, gensim_data):
    corpus = make_corpus(
        next(gensim_data.glob("enwiki-latest-pages-articles1*")), format="mediawiki"
    )
    assert corpus.counts.sum() == pytest.approx(476_500, abs=500)


@pytest.mark.slow
def test_ptb_matches_published_counts(make_corpus, public_data):
    path = public_data / "corpora/ptb/ptb.train.txt"
    corpus = make_corpus(path, tokenizer="whitespace", lowercase=False)
    assert (len(corpus.ids), len(corpus.words)) == (929_589, 9_999)
    assert corpus.counts[corpus.words.index("<unk>")] == 45_020


@pytest.mark.slow
def test_japanese_corpus_token_count_matches_mecab(make_corpus, public_data):
    path = public_data / "corpora/ja-kyoto-wiki/ja-kyoto-wiki.txt"
    corpus = make_corpus(path, tokenizer="japanese", punctuation="keep")
    assert corpus.counts.sum() == pytest.approx(
        3_756_138, rel=0.01
    )  # MeCab's count on the raw text


def test_aozora_markup_does_not_select_format(read_tokens):
    text = "a ［＃note］ b 《c d》\n底本： e f\n"
    for content in text, AOZORA_WORK:
        with pytest.raises(UserError, match="tokenize.format: aozora.*tokenize.format: text"):
            read_tokens(content)
    assert read_tokens(text, format="text") == "a note b c d | 底本 e f |"


def test_raw_dump_is_rejected_as_wikiextractor_format(read_tokens):
    with pytest.raises(UserError, match="tokenize.format: mediawiki"):
        read_tokens(MEDIAWIKI_DUMP, format="wikiextractor")


def test_text_format_disables_markup_check(read_tokens):
    assert read_tokens('{"a" is a key\n', format="text") == "a is a key |"


@pytest.mark.parametrize("settings", [{}, {"format": "aozora"}])
def test_whitespace_lines_cause_no_regex_backtracking(read_tokens, settings):
    assert read_tokens((" " * 5000 + "\n") * 40 + "a b\n", **settings) == "a b |"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n  "data": [\n    {"text": "a caf\\u00e9"}\n  ]\n}', "JSON.*format: jsonl"),
        ('["a caf\\u00e9", "b c"]', "a JSON array"),
        ("<!DOCTYPE html>\n<p>a b</p>", "HTML or XML"),
        ("id\tText\n1\ta b\n", "a table.*format: tsv"),
        ('"party" "text"\n"1" "Green" "a b"\n', "a table from R's write.table"),
    ],
)
def test_structured_text_error_names_file_type(read_tokens, text, message):
    with pytest.raises(UserError, match=f"text.txt looks like {message}"):
        read_tokens(text)


def test_nan_in_record_is_missing_value(make_corpus, read_documents):
    records = [{"text": float("nan"), "n": 1}, {"text": "a b", "n": float("nan")}]
    for source in records, "\n".join(map(json.dumps, records)):
        make_corpus(source, "records.jsonl")
        assert read_documents() == (["", "a b |"], [{"n": "1"}, {"n": None}])
    with pytest.raises(UserError, match="item 2: no text under 'text'"):
        make_corpus([*records, {"text": 3}])


def test_sparse_record_keys_give_bounded_column_count(make_corpus, read_documents):
    records = [{"text": "a b", f"key{index}": 1} for index in range(500)]
    make_corpus([*records, *[{"text": "a b", "party": "Green"}] * 2])
    _, columns = read_documents()
    assert len(columns[0]) == 101
    assert [row["party"] for row in columns[-3:]] == [None, "Green", "Green"]

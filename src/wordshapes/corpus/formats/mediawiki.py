"""The prose of the articles in a MediaWiki XML dump."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Heading, HTMLEntity, Node, Tag, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from wordshapes.compute.parallel import map_processes
from wordshapes.core.errors import UserError
from wordshapes.corpus.chunks import read_fragments
from wordshapes.corpus.records import Columns, Record
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder

type _Article = tuple[str, dict[str, str], Columns]  # Wikitext, the namespaces, and columns.

_ARTICLES_PER_TASK = 12
_NON_PROSE_TAGS = {
    "chem", "code", "gallery", "graph", "imagemap", "mapframe", "math", "ref", "references",
    "score", "source", "syntaxhighlight", "table", "templatedata", "timeline",
}  # fmt: skip
_FILE_NAMESPACE, _CATEGORY_NAMESPACE = "6", "14"
_IMAGE_OPTION = re.compile(
    r"thumb(nail)?|frame(d|less)?|border|left|right|center|none|upright.*|[\dx]+ ?px|\w+ ?=.*"
)
# Citations and templates are most of the markup, and the parser is slow to build their nodes.
_SIMPLE_NON_PROSE = re.compile(r"<ref\b[^<>]*(?:/>|>[^<]*</ref>)|\{\{[^{}]*\}\}")
_STYLE_MARKUP = re.compile(r"''+|__[A-Z]+__")  # bold, italics and switches such as __NOTOC__


def read_records(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Iterator[Record]:
    """Yield a record for each article in `file`, skipping redirects and other namespaces."""
    batches = batched(_read_articles(file, decoder), _ARTICLES_PER_TASK, strict=False)
    return chain.from_iterable(map_processes(_convert_articles, batches))


def _read_articles(file: InputFile, decoder: Decoder) -> Iterator[_Article]:
    namespaces = {"file": _FILE_NAMESPACE, "image": _FILE_NAMESPACE}
    namespaces["category"] = _CATEGORY_NAMESPACE
    fragments = filter(None, read_fragments(file, decoder))
    stream: Any = SimpleNamespace(read=lambda size: next(fragments, ""))
    events = ElementTree.iterparse(stream, ["start", "end"])
    try:
        _, dump = next(events)
        for element in (element for event, element in events if event == "end"):
            tag = element.tag.rpartition("}")[2]
            if tag == "namespace":  # The dump lists localized namespace names.
                namespaces[(element.text or "").lower()] = element.get("key", "")
            elif tag == "page":
                if element.findtext("{*}ns", "0") == "0" and element.find("{*}redirect") is None:
                    revisions = [text.text or "" for text in element.iterfind("*/{*}text")]
                    columns = {key: element.findtext("{*}" + key) for key in ("id", "title")}
                    yield "".join(revisions[-1:]), namespaces, columns
                dump.clear()  # Otherwise the whole dump would stay in memory.
    except ElementTree.ParseError as error:
        raise UserError(f"{file.path}: the dump is truncated or is not XML ({error}).") from None


def _convert_articles(articles: Iterable[_Article]) -> list[Record]:
    return [(_strip_markup(text, namespaces), columns) for text, namespaces, columns in articles]


def _strip_markup(wikitext: str, namespaces: dict[str, str]) -> str:
    """Return the prose, headings and image captions of `wikitext`.

    `namespaces` maps a lowercase link prefix to its namespace number.
    """

    def render_code(code: Wikicode | None) -> str:
        return "".join(map(render_node, code.nodes)) if code else ""

    def render_node(node: Node) -> str:
        match node:
            case Text():
                return node.value
            case HTMLEntity():
                return node.normalize()
            case Heading() | ExternalLink():
                return render_code(node.title)
            case Tag() if str(node.tag).lower() not in _NON_PROSE_TAGS:
                return " " if node.self_closing else render_code(node.contents)
            case Wikilink():
                prefix, colon, _ = node.title.partition(":")
                namespace = namespaces.get(prefix.strip().lower()) if colon else None
                if namespace == _FILE_NAMESPACE:
                    caption = render_code(node.text).rpartition("|")[2].strip()
                    return "" if _IMAGE_OPTION.fullmatch(caption) else f"\n{caption}\n"
                if namespace != _CATEGORY_NAMESPACE:
                    return render_code(node.text or node.title)
        return ""

    # With style tags, one unbalanced `''` would turn the enclosing template into text.
    code = mwparserfromhell.parse(_SIMPLE_NON_PROSE.sub("", wikitext), skip_style_tags=True)
    return _STYLE_MARKUP.sub("", render_code(code))

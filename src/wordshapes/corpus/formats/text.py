"""Plain text, with one document per line."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from wordshapes.core.errors import UserError
from wordshapes.corpus.chunks import align_chunks, read_fragments
from wordshapes.corpus.records import Events
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder

# With no `format`, a file that matches one of these is an error. They never select a format.
_MARKUP_HINTS = {
    r"\A<doc id=": "WikiExtractor's output. Set `tokenize.format: wikiextractor`",
    r"\A<mediawiki": "a MediaWiki dump. Set `tokenize.format: mediawiki`",
    r"［＃[^［］]*］|テキスト中に現れる記号": "Aozora Bunko's text. Set `tokenize.format: aozora`",
    r'\A[\s\[]*+\{\s*"': "JSON. For one object on each line, set `tokenize.format: jsonl`",
    r'\A\[\s*"[^"\n]*",\s*"': "a JSON array. Save one text on each line",
    r"\A\s*+<(?i:\?xml|!doctype|html)": "HTML or XML. Extract its text",
    r'(?i)\A(.*\t"?text"?[\t\n]|"?text"?\t)': "a table. Set `tokenize.format: tsv`",
    r'\A".*"\n"1" ': "a table from R's write.table. Save it with write.csv",
}


def read_documents(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Events:
    """Yield each line of `file` as a document with no columns."""
    is_line_start = True
    for chunk in read_chunks(file, decoder, settings):
        if is_line_start:
            yield None
        yield chunk
        is_line_start = chunk[-1:] == "\n"


def read_chunks(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Iterator[str]:
    """Return the chunks of `file`. Raise UserError for markup that `settings.format` ignores."""
    fragments = read_fragments(file, decoder)
    head = list(islice(fragments, 50))
    is_raw_dump = settings.format == "wikiextractor" and "<mediawiki" in "".join(head[:1])
    if is_raw_dump or not settings.format:
        for pattern, hint in _MARKUP_HINTS.items():
            if re.search(pattern, "".join(head)):
                raise UserError(f"{file.path} looks like {hint}. Or set `tokenize.format: text`.")
    return align_chunks(chain(head, fragments), str(file.path))

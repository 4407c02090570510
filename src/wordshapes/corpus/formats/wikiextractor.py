"""WikiExtractor's output: plain text between <doc> and </doc> lines."""

import html
import re

from wordshapes.corpus.formats.text import read_chunks
from wordshapes.corpus.records import Events
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import Decoder


def read_documents(file: InputFile, decoder: Decoder, settings: TokenizeSettings) -> Events:
    """Yield each article of `file`, with the attributes of its <doc> tag as columns."""
    for index, chunk in enumerate(read_chunks(file, decoder, settings)):
        if chunk.startswith("<doc "):
            attributes = re.findall(r'(\w+)="(.*?)"(?= \w+="|>)', chunk)
            yield {key: html.unescape(value) for key, value in attributes}
        elif not chunk.startswith("</doc>"):
            if index == 0:  # The file starts inside an article.
                yield {}
            yield chunk

"""The `corpora` section of params.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wordshapes.core.settings import Settings, parse_settings
from wordshapes.readers.text import Encoding

Format = Literal[
    "text", "csv", "tsv", "parquet", "xlsx", "jsonl", "wikiextractor", "mediawiki", "aozora"
]
_CONNECTORS = "a an the and or at by for from in of on to with without s"  # as in women's rights


class PhraseSettings(Settings):
    """Which word sequences are merged into one token."""

    learn: bool = True
    """Detect phrases in the text. Otherwise only those under `add` are merged."""
    add: list[str] = []
    """User-defined phrases, written as in the text. They take precedence over learned ones."""
    min_count: int = Field(default=5, ge=1)
    """Learn only phrases that occur at least this often."""
    threshold: float | None = Field(default=None, gt=0, lt=1)
    """The normalized PMI that a phrase must exceed. By default 0.5, and 0.35 for `japanese`."""
    connectors: list[str] = Field(default=_CONNECTORS.split(), max_length=100)
    """Words that may occur inside a learned phrase, but not at either end."""


def _expand_shorthand(phrases: Any) -> Any:
    if isinstance(phrases, dict | PhraseSettings):
        return phrases
    if isinstance(phrases, list | tuple):
        return {"learn": False, "add": phrases}
    try:
        return {"learn": parse_settings(bool, phrases)}
    except ValueError:
        raise ValueError(
            f"should be true, false, keys, or a list such as [New York, ad hoc], not {phrases!r}."
        ) from None


class TokenizeSettings(Settings):
    """How text is read, tokenized and normalized."""

    format: Format | None = None
    """By default the file extension selects a table format or JSON Lines, or else `text`."""
    field: str | None = None
    """The column or JSON key with the text. By default `text`, or a table's only column."""
    sheet: str | None = None
    """The name of the sheet to read, if a workbook has several."""
    quoted: bool | None = None
    """Whether `"` encloses a cell of a CSV or TSV file. By default it does, but quotes that seem
    to enclose whole rows are an error."""
    missing_values: list[str] = ["NA", "NaN", "#N/A"]
    """The values that mean an empty cell in a CSV, TSV or Excel file."""
    skip_files: list[str] = ["readme", "readme.*", "licen[cs]e", "licen[cs]e.*"]
    """Glob patterns for the file names to skip in a directory or an archive. Case is ignored."""
    encoding: Encoding | None = None
    """Such as `cp1252`, `cp932` or `utf-16`. By default `utf-8`, and `cp932` for `aozora`."""
    skip_undecodable: bool = False
    """Skip and count bytes that are invalid in `encoding`, instead of raising an error."""
    tokenizer: Literal["words", "social", "whitespace", "japanese"] = "words"
    """What a token is: a sequence of letters, marks and digits; that or a hashtag, mention or
    emoji; any text between whitespace; or a MeCab word."""
    lowercase: bool = True
    """Convert every word to lowercase."""
    punctuation: Literal["keep", "drop"] | None = None
    """Whether to keep tokens with no letter or digit. By default only `whitespace` keeps them."""
    mask_numbers: bool = False
    """Replace every number, such as `42` or `1,250.5`, with `N`."""
    ascii_only: bool = False
    """Drop words that contain a non-ASCII character."""
    lemmatize: bool = False
    """Replace each word with its lemma. Requires the `lemmas` or the `japanese` extra."""
    language: str = "en"
    """The two-letter code of the text's language. It selects the lemmas, unless the tokenizer is
    `japanese`. With `tr` or `az`, the lowercase of I is ı, and that of İ is i."""
    split_sentences: bool = False
    """End a line after each sentence, so that no window crosses from one to the next."""
    phrases: Annotated[PhraseSettings, BeforeValidator(_expand_shorthand)] = Field(
        default_factory=lambda: PhraseSettings(learn=False)
    )
    """`true` merges phrases such as `new_york`, and a list merges only those. Off by default."""

    @property
    def keeps_punctuation(self) -> bool:
        if self.punctuation is None:
            return self.tokenizer == "whitespace"
        return self.punctuation == "keep"


class VocabSettings(Settings):
    """Which words are in the vocabulary."""

    min_count: int = Field(default=5, ge=1)
    """Keep the words that occur at least this often."""
    max_size: int | None = Field(default=None, ge=2)
    """Keep at most this many words, the most frequent first. Ties are broken by code point."""
    rare: Literal["drop", "unk"] = "drop"
    """Remove the other words before windows are formed, or replace them with `<unk>`."""


class SubsampleSettings(Settings):
    """How often training skips frequent words. Tokens are resampled in each epoch."""

    threshold: float | None = Field(default=None, ge=0, lt=1)
    """Words whose relative frequency f exceeds this threshold t are subsampled. 0 keeps every
    token. By default 0.0001, or the mean relative frequency if that is larger."""
    formula: Literal["root", "gensim"] = "root"
    """The probability of keeping a token: `root` is sqrt(t/f), and `gensim` is sqrt(t/f) + t/f."""


class CorpusSettings(Settings):
    """Text to train on."""

    path: Path
    """A file or a directory of files, each plain or compressed as gz, bz2, xz, zip or tar."""
    tokenize: TokenizeSettings = Field(default_factory=TokenizeSettings)
    """How the text is read and tokenized."""
    vocab: VocabSettings = Field(default_factory=VocabSettings)
    """Which words are kept."""
    subsample: SubsampleSettings = Field(default_factory=SubsampleSettings)
    """How frequent words are subsampled."""


def find_symlink_error(corpus_path: Path) -> str | None:
    """Return an error message if `corpus_path` has a symlinked subdirectory, which DVC ignores."""
    for path in corpus_path.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(corpus_path).parts)
        if path.is_symlink() and path.is_dir() and not is_hidden:
            hint = "Link its files instead, or copy the directory."
            return (
                f"{path} is a link to a directory, and DVC would not detect changes in it. {hint}"
            )
    return None

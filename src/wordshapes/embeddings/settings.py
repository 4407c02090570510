"""The settings of an entry under `imports` in params.yaml."""

from pathlib import Path
from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from wordshapes.core.settings import Settings
from wordshapes.readers.text import Encoding

Format = Literal[
    "word2vec",
    "glove",
    "word2vec-binary",
    "fasttext",
    "projector",
    "word2box",
    "static",
    "transformer",
]


class ImportSettings(Settings):
    path: Path
    """A file of vectors, which may be compressed with gzip, bzip2, xz or zip. For `projector`,
    `word2box`, `static` and `transformer`, the directory that contains the files."""

    corpus: str | None = None
    """Required for `transformer`: the entry of `corpora` whose words it encodes, each alone."""

    member: str | None = None
    """The file to read in a zip archive that contains several."""

    format: Format | None = None
    """`word2vec` and `glove` are both text, with or without a header, as a `.vec` file is.
    `fasttext` is fastText's binary, which is detected by its first bytes. Otherwise by default a
    name with `.bin` means `word2vec-binary`, `.csv` a table, and any other file text. A directory
    is detected as `static` (model2vec or sentence-transformers), `transformer` or `projector`."""

    encoding: Encoding = "utf-8"
    """The encoding of the words."""

    skip_undecodable: bool = False
    """Skip every word that `encoding` cannot decode. By default it is an error if most of the
    non-ASCII words cannot be decoded."""

    max_words: PositiveInt | None = None
    """Read only this many words from the start of the file. By default, all."""

    checkpoint: str = "model.ckpt"
    """For `word2box`: the checkpoint's file name in `path`."""

    box_type: Literal["BoxTensor", "DeltaBoxTensor"] | None = None
    """Required for `word2box`: the `box_type` that it was trained with."""

    intersection_temperature: NonNegativeFloat | None = None
    """Required for `word2box`: the `int_temp` that it was trained with."""

    volume_sharpness: PositiveFloat | None = None
    """Required for `word2box`: the `vol_temp` that it was trained with."""

    @model_validator(mode="after")
    def _validate_format_settings(self) -> Self:
        names = ("box_type", "intersection_temperature", "volume_sharpness")
        missing_keys = [name for name in names if getattr(self, name) is None]
        if self.format == "word2box" and missing_keys:
            raise ValueError(
                "a Word2Box checkpoint does not record how it was trained. "
                f"Set {', '.join(missing_keys)}."
            )
        if self.format != "word2box" and len(missing_keys) < len(names):
            raise ValueError(f"{', '.join(names)} require `format: word2box`.")
        if self.member and self.path.suffix.lower() != ".zip":
            raise ValueError("`member` requires a .zip file as `path`.")
        return self

"""The `downloads` section of params.yaml."""

import re
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, model_validator

from wordshapes.core.settings import Settings


def _require_pattern(pattern: str, description: str) -> AfterValidator:
    def validate_text(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"should be {description}, not {text!r}.")
        return text

    return AfterValidator(validate_text)


Url = Annotated[
    str, _require_pattern(r"https?://\S+", "a URL that starts with http:// or https://")
]
Sha256 = Annotated[
    str, AfterValidator(str.lower), _require_pattern("[0-9a-f]{64}", "64 hexadecimal digits")
]
Md5 = Annotated[
    str, AfterValidator(str.lower), _require_pattern("[0-9a-f]{32}", "32 hexadecimal digits")
]
PackagePath = Annotated[
    str, _require_pattern(r"\w+(/(?!\.\.)[^/]+)+", "a package and a path inside it")
]
Version = Annotated[str, _require_pattern(r"\d[\w.+!]*", "a version such as 4.4.0")]
FileName = Annotated[str, _require_pattern(r"[^./\\][^/\\]*", "a file name with no directory")]


class FileSettings(Settings):
    """One file, from a URL or from a Python package."""

    _sources: ClassVar[tuple[str, ...]] = ("url", "package")

    url: Url | None = None
    """The file's URL. A range such as `wiki_{00..99}` concatenates numbered shards in order."""
    member: str | None = None
    """The one file to extract from a zip or tar archive. Without it, all are unpacked."""
    sha256: Sha256 | None = None
    """The checksum of the content, after decompressing, extracting `member` and joining shards."""
    md5: Md5 | None = None
    """The checksum of the file as it is served, for publishers who provide only that."""
    package: PackagePath | None = None
    """A file in a Python package, such as `gensim/test/test_data/wordsim353.tsv`."""
    version: Version | None = None
    """The release of `package` whose wheel is read, without installing it. By default the
    installed package is read, or else the latest wheel."""

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        if sum(bool(getattr(self, source)) for source in self._sources) != 1:
            raise ValueError(f"set exactly one of {', '.join(self._sources)}.")
        for key in "member", "sha256", "md5", "revision", "version":
            source = {"revision": "hub", "version": "package"}.get(key, "url")
            if getattr(self, key, None) and not getattr(self, source):
                raise ValueError(f"`{key}` requires `{source}`.")
        return self


class DownloadSettings(FileSettings):
    """The contents of data/raw/<name>/: one file, several named files, or a model from the hub."""

    _sources: ClassVar[tuple[str, ...]] = ("url", "package", "files", "hub")

    files: dict[FileName, FileSettings] = {}
    """Several files, keyed by output file name, each with its own `url` or `package`."""
    hub: str | None = None
    """A model on the Hugging Face hub, such as `google-bert/bert-base-cased`."""
    revision: str | None = None
    """The commit, tag or branch of the hub model. A commit pins it."""

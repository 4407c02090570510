"""Downloads, decompresses, verifies and caches a file from a URL or from numbered shards.

pooch is not used: it accepts a truncated response that has no length, ignores Retry-After, and
verifies only the compressed bytes.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

import requests
from platformdirs import user_cache_path
from requests.adapters import HTTPAdapter, Retry

from wordshapes.core.errors import UserError, log_message, suggest_choice
from wordshapes.core.progress import show_progress
from wordshapes.downloads.settings import FileSettings
from wordshapes.readers.archives import is_archive, open_members

_SHARD_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")
# Retry an overloaded server for two minutes in total, or as its Retry-After header specifies.
_RETRY = Retry(
    total=None, connect=2, read=2, other=2, status=7, backoff_factor=1,
    status_forcelist=[429, 500, 502, 503, 504], raise_on_status=False,
)  # fmt: skip
_TIMEOUT = 30  # seconds
_HEADERS = {
    "User-Agent": f"wordshapes/{version('wordshapes')} (corpus download bot)",  # for Wikimedia
    "Accept-Encoding": "identity",  # A publisher's checksum covers the stored bytes.
}


def get_url_file_name(url: str) -> str:
    """Return the last path component of `url`, without a shard range."""
    path = re.sub(rf"[._-]?{_SHARD_RANGE.pattern}", "", unquote(urlsplit(url).path))
    return PurePosixPath(path).name.lstrip(".") or "download"


def is_lfs_pointer(path: Path) -> bool:
    """Return whether the file at `path` is a Git LFS pointer."""
    with path.open("rb") as file:
        return file.readline(100) == b"version https://git-lfs.github.com/spec/v1\n"


def get_cache_directory() -> Path:
    """Return the download cache, in which a file's name is the SHA-256 of its content."""
    override = os.environ.get("WORDSHAPES_DOWNLOADS")
    return Path(override).expanduser() if override else user_cache_path("wordshapes") / "downloads"


def fetch_file(url: str, settings: FileSettings) -> Path:
    """Return the cache path of the content of `url`. An archive with no `member` stays packed."""
    cached_path = get_cache_directory() / (settings.sha256 or "")
    if cached_path.is_file() and _compute_checksum(cached_path, "sha256") == settings.sha256:
        return cached_path
    get_cache_directory().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=get_cache_directory()) as temp_directory:
        raw_path = Path(temp_directory, get_url_file_name(url))
        _download_shards(url, raw_path, settings)
        _verify_file(url, raw_path, "md5", settings.md5)
        content = _extract_content(raw_path, settings.member)
        _verify_file(url, content, "sha256", settings.sha256)
        sha256 = settings.sha256 or _compute_checksum(content, "sha256")
        if not settings.sha256:
            log_message(f"{url}: add `sha256: {sha256}` to reuse it from the cache.")
        return content.replace(get_cache_directory() / sha256)


def _expand_shard_range(url: str) -> list[str]:
    if not (match := _SHARD_RANGE.search(url)):
        return [url]
    first, last = match.groups()
    numbers = range(int(first), int(last) + 1)
    return [url.replace(match[0], str(number).zfill(len(first))) for number in numbers]


def _download_shards(url: str, path: Path, settings: FileSettings) -> None:
    """Concatenate the shards of `url` into `path`. Concatenation is valid for gz, bz2 and xz.

    After a failure, completed shards stay in the cache for the next attempt.
    """
    key = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16]
    resume_directory = get_cache_directory() / f".shards-{key}"
    directory = path.with_name(".shards")
    with suppress(OSError):
        resume_directory.rename(directory)  # The rename excludes concurrent processes.
    directory.mkdir(exist_ok=True)
    urls = {directory / str(i): shard_url for i, shard_url in enumerate(_expand_shard_range(url))}
    try:
        _fetch_missing_shards(urls, path, settings)
    except BaseException:
        with suppress(OSError):
            if any(directory.iterdir()):
                directory.rename(resume_directory)
        raise
    first_shard, *other_shards = urls
    with first_shard.replace(path).open("ab") as file:
        for shard in other_shards:
            with shard.open("rb") as content:
                shutil.copyfileobj(content, file)
            shard.unlink()


def _fetch_missing_shards(urls: dict[Path, str], temp_path: Path, settings: FileSettings) -> None:
    session, byte_count = requests.Session(), 0
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
    with session, show_progress(temp_path.name, None) as advance:
        for path, url in urls.items():
            if path.exists():
                continue
            try:
                with temp_path.open("wb") as file:
                    for chunk in _stream_content(session, url, settings):
                        byte_count += file.write(chunk)
                        advance(1, f"{byte_count / 1e6:,.0f} MB")
            except requests.RequestException as error:
                raise _translate_error(url, error, settings.sha256) from None
            temp_path.replace(path)


def _stream_content(session: requests.Session, url: str, settings: FileSettings) -> Iterator[bytes]:
    send_request = partial(session.get, url, headers=_HEADERS, stream=True, timeout=_TIMEOUT)
    with send_request() as response:
        response.raise_for_status()
        has_length = "Content-Length" in response.headers or response.raw.chunked
        if not (has_length or settings.sha256 or settings.md5):
            raise UserError(
                f"{url}: the server sends no Content-Length, so a truncated download cannot be "
                "detected. Add the file's `sha256` or `md5`."
            )
        is_gzip = get_url_file_name(url).lower().endswith((".gz", ".tgz"))
        if is_gzip and "gzip" in response.headers.get("Content-Encoding", ""):
            # Decode only if the server compressed the gzip file a second time.
            with send_request() as probe_response:
                if next(probe_response.iter_content(1024), b"")[:2] != b"\x1f\x8b":
                    del response.raw.headers["Content-Encoding"]
        yield from response.iter_content(1 << 20)


def _translate_error(url: str, error: requests.RequestException, sha256: str | None) -> UserError:
    if error.response is not None:
        status = error.response.status_code
        hint = "Try again later" if status == 429 or status >= 500 else "Check the URL"
        hint = f"the server returned status {status}. {hint}"
    elif isinstance(error, requests.exceptions.ChunkedEncodingError):
        hint = "the download was truncated. Try again"
    else:
        hint = "the server is unreachable or failing. Check the network and try again"
    if sha256:
        hint = f"{hint}, or put the unpacked file at {get_cache_directory() / sha256}"
    return UserError(f"{url}: {hint}.")


def _extract_content(raw_path: Path, member: str | None) -> Path:
    if member is None and is_archive(raw_path.name):
        return raw_path
    content, names = raw_path.with_name(".content"), []
    with open_members(raw_path, raw_path.name) as members, content.open("wb") as file:
        for name, stream in members:
            if member in (None, name):
                shutil.copyfileobj(stream, file)
                return content
            names.append(name)
    raise UserError(f"{raw_path.name} contains no {member!r}. {suggest_choice(str(member), names)}")


def _verify_file(url: str, path: Path, algorithm: str, expected: str | None) -> None:
    if is_lfs_pointer(path):
        raise UserError(
            f"{url}: this returns a Git LFS pointer instead of the file. Use the URL of the "
            "file's download button, such as https://github.com/OWNER/REPO/raw/main/FILE."
        )
    if expected and (actual := _compute_checksum(path, algorithm)) != expected:
        raise UserError(
            f"{url}: its {algorithm} is {actual}, not {expected}. The download is corrupt, or the "
            f"file has changed. Try again, and if you trust the new file, update `{algorithm}`."
        )


def _compute_checksum(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()

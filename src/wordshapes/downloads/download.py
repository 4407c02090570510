"""Downloads one entry of the `downloads` section into a directory."""

import shutil
from pathlib import Path, PurePosixPath

from wordshapes.core.errors import UserError, log_message
from wordshapes.downloads.packages import copy_package_file
from wordshapes.downloads.settings import DownloadSettings, FileSettings
from wordshapes.downloads.web import fetch_file, get_url_file_name, is_lfs_pointer
from wordshapes.readers.archives import is_archive, open_members, strip_compression_suffix


def download_entry(settings: DownloadSettings, directory: Path) -> None:
    """Write the files that `settings` specifies to `directory`."""
    if settings.hub:
        from wordshapes.downloads.hub import download_hub_model

        download_hub_model(settings.hub, settings.revision, directory)
    elif settings.files:
        for name, file in settings.files.items():
            _copy_file(file, directory, name)
    else:
        _copy_file(settings, directory, None)


def _copy_file(file: FileSettings, directory: Path, name: str | None) -> None:
    """Copy `file` instead of linking to the cache, since DVC makes its outputs read-only."""
    if file.package:
        target = directory / (name or PurePosixPath(file.package).name)
        copy_package_file(file.package, file.version, target)
    elif file.url:
        source, url_name = fetch_file(file.url, file), get_url_file_name(file.url)
        if file.member is None and is_archive(url_name):
            _extract_archive(source, url_name, directory / (name or ""))
        else:
            default_name = PurePosixPath(file.member or strip_compression_suffix(url_name)).name
            shutil.copyfile(source, directory / (name or default_name))


def _extract_archive(archive: Path, name: str, directory: Path) -> None:
    """Extract only regular files, so that no symlink can redirect a write outside `directory`."""
    with open_members(archive, name) as members:
        for member, stream in members:
            path = directory / member
            if directory.resolve() not in path.resolve().parents:
                raise UserError(f"{name}: the member {member!r} is outside the output directory.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(stream, file)
            if is_lfs_pointer(path):
                path.unlink()
                log_message(f"{name}: skipped {member}, which is a Git LFS pointer.")

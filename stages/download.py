"""The model hub, URLs or a Python package -> data/raw/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.downloads.download import download_entry
from wordshapes.downloads.settings import DownloadSettings
from wordshapes.storage.files import write_directory_atomically
from wordshapes.study.outputs import clear_output_directories


def main(params: Params, name: str) -> None:
    settings = parse_settings(DownloadSettings, params["downloads"][name], f"downloads.{name}")
    with write_directory_atomically(Path("data/raw", name)) as directory:
        download_entry(settings, directory)
        clear_output_directories({Path("data/raw", name): directory})

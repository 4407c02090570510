"""CoNLL-U files -> checked trees in three splits, in data/treebanks/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.storage.files import write_directory_atomically
from wordshapes.treebank.settings import TreebankSettings
from wordshapes.treebank.splits import format_split_sizes, read_treebank, write_treebank


def main(params: Params, name: str) -> None:
    settings = parse_settings(TreebankSettings, params["treebanks"][name], f"treebanks.{name}")
    treebank = read_treebank(settings)
    with write_directory_atomically(Path("data/treebanks", name)) as directory:
        write_treebank(treebank, directory)
    print(f"{name}: {format_split_sizes(treebank)}")

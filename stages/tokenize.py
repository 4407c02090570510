"""A corpus's text -> data/corpora/<name>/tokens/"""

from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.settings import TokenizeSettings, find_symlink_error
from wordshapes.corpus.tokenize import write_tokens


def main(params: Params, name: str) -> None:
    corpus = params["corpora"][name]
    if error := find_symlink_error(path := Path(corpus["path"])):
        raise UserError(error)
    settings = parse_settings(
        TokenizeSettings, corpus.get("tokenize", {}), f"corpora.{name}.tokenize"
    )
    summary = write_tokens(path, Path("data/corpora", name, "tokens"), settings)
    print(f"{name}: {summary}")

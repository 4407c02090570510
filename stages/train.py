"""A corpus's vocabulary and token ids -> data/models/<name>/ and data/snapshots/<name>.zip"""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from wordshapes.core.settings import Params, parse_seed
from wordshapes.storage.checkpoints import open_checkpoint_directory
from wordshapes.storage.files import write_directory_atomically, write_file_atomically
from wordshapes.training.loop import LIBRARIES
from wordshapes.training.registry import parse_model_settings
from wordshapes.training.resamples import train_with_resamples


def main(params: Params, name: str) -> None:
    settings = parse_model_settings(params["models"][name], f"models.{name}")
    seed = parse_seed(params["seed"])
    corpus = Path("data/corpora", settings.corpus)
    inputs = [corpus / "vocab", corpus / "subsample", Path("data/.references/models", name)]
    inputs.append(Path(f"data/.plan/params/sources.{name}"))
    inputs.append(Path(f"data/.plan/code/train.{settings.kind}"))
    identity = f"{settings!r} {seed} {list(map(version, LIBRARIES))}"
    source = None
    if source_name := getattr(settings, "init_from", None):
        # Its digest is in sources.NAME, so that an edit to it does not affect other models.
        loader = import_module(".source_models", "wordshapes.study")
        source = loader.load_source_model(params, source_name)

    with open_checkpoint_directory(f"train@{name}", identity, inputs) as checkpoint_directory:
        model = train_with_resamples(corpus, settings, seed, checkpoint_directory, source)
        with (
            write_file_atomically(Path("data/snapshots", f"{name}.zip")) as path,
            ZipFile(path, "w") as archive,
        ):
            for epoch in sorted(
                checkpoint_directory.glob("epochs/[0-9]*.safetensors")
            ):  # No partial files.
                archive.writestr(ZipInfo(epoch.name), epoch.read_bytes())  # No timestamp.
        with write_directory_atomically(Path("data/models", name)) as directory:
            model.write(directory)

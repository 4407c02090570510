"""A study's pinned wordshapes: a wheel of the installed code, with its digest in the version."""

import hashlib
import re
import tomllib
from base64 import urlsafe_b64encode
from importlib import metadata
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from wordshapes.core.errors import UserError
from wordshapes.core.extensions import PACKAGE_DIRECTORY, PINNED_WHEEL
from wordshapes.storage.code_digest import VERSIONED_LIBRARIES
from wordshapes.storage.files import list_files

# A wheel carries, in _template, some files that a checkout has at its root.
TEMPLATE_DIRECTORY = (
    PACKAGE_DIRECTORY / "_template"
    if (PACKAGE_DIRECTORY / "_template").is_dir()
    else PACKAGE_DIRECTORY.parent.parent
)
_CONSTRAINT = re.compile(r"(?m)^([\w.-]+)==(\S+)")
_WHEEL_FORMAT = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def read_package_files(package: Path = PACKAGE_DIRECTORY) -> dict[str, bytes]:
    """Return the files of a wheel of `package`, which may be installed or in a checkout."""
    roots = {"wordshapes": package}
    if not (package / "_template").is_dir():
        project = tomllib.loads((package.parents[1] / "pyproject.toml").read_text("utf-8"))
        included_paths = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
        roots |= {name: package.parents[1] / source for source, name in included_paths.items()}
    files = {
        "/".join([name, *file.parts[len(root.parts) :]]): file  # `relative_to` is slow.
        for name, root in roots.items()
        for file in list_files(root)
    }
    return {name: files[name].read_bytes() for name in sorted(files)}


def compute_version(package: Path = PACKAGE_DIRECTORY) -> str:
    """Return the version of `package` with a digest of its files, such as 0.3.0+g1a2b3c4d5e6f."""
    checksum = hashlib.sha256()
    for name, content in read_package_files(package).items():
        checksum.update(name.encode() + hashlib.sha256(content).digest())
    return f"{metadata.version('wordshapes').partition('+')[0]}+g{checksum.hexdigest()[:12]}"


def build_wheel(extra_metadata: dict[str, bytes]) -> tuple[str, bytes]:
    """Return the file name and content of a wheel of this wordshapes, with `extra_metadata`."""
    version, installed = compute_version(), metadata.distribution("wordshapes")
    texts = {
        name: installed.read_text(name) or ""
        for name in ("METADATA", "entry_points.txt", "licenses/LICENSE")
    } | {"WHEEL": _WHEEL_FORMAT}
    texts["METADATA"] = texts["METADATA"].replace(installed.version, version, 1)
    info, files = f"wordshapes-{version}.dist-info", read_package_files()
    files |= {f"{info}/{name}": text.encode() for name, text in texts.items()}
    files |= {f"{info}/{name}": content for name, content in extra_metadata.items()}
    record = ""
    for name, content in files.items():
        checksum = urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={checksum},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with ZipFile(buffer := BytesIO(), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # No timestamp.
    return f"wordshapes-{version}-py3-none-any.whl", buffer.getvalue()


def build_constraints() -> str:
    """Return constraints.txt with the installed version of each library."""
    template = (TEMPLATE_DIRECTORY / "constraints.txt").read_text("utf-8")
    pins = (
        f"{name}=={_get_version(name) or tested_version}\n"
        for name, tested_version in _CONSTRAINT.findall(template)
    )
    header = "# The library versions of this study. `wordshapes upgrade` updates them.\n"
    return header + "".join(pins)


def read_constraints(root: Path) -> dict[str, str]:
    """Return each library's pinned version in the study at `root`."""
    return dict(_CONSTRAINT.findall((root / "constraints.txt").read_text("utf-8")))


def check_installation(root: Path) -> None:
    """Raise UserError unless the installed code is what the study at `root` pins."""
    if wheels := sorted(root.glob(PINNED_WHEEL)):
        expected = wheels[-1].name.split("-")[1]
    else:  # A clone of wordshapes pins its own source.
        expected = compute_version(root.resolve() / "src/wordshapes")
    pinned_versions = read_constraints(root)
    versions = {
        name: (pinned_versions.get(name), _get_version(name)) for name in VERSIONED_LIBRARIES
    }
    for name, (pin, installed) in (
        {"wordshapes": (expected, compute_version())} | versions
    ).items():
        if installed and installed != pin:
            raise UserError(
                f"this study pins {name} {pin}, and {installed} is installed. To use the study's "
                "version, run `make install`. To pin the installed one, run `wordshapes upgrade`."
            )


def _get_version(library: str) -> str | None:
    """Return the installed version, without a platform's local tag such as +cpu."""
    try:
        return metadata.version(library).partition("+")[0]
    except metadata.PackageNotFoundError:
        return None

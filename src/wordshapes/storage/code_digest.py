"""A digest of the code that a stage can run, which changes only if its output might.

DVC can hash files, but it does not follow imports, and would rerun a stage for a reworded message.
"""

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from wordshapes.core.extensions import PACKAGE_DIRECTORY
from wordshapes.storage.files import list_files

# A new version of these may change the tokens. Other libraries only affect rounding.
VERSIONED_LIBRARIES = ("fugashi", "mwparserfromhell", "simplemma", "unidic-lite")
_DATA_ACCESS_PATTERN = re.compile(rb"\b(__file__|PackageLoader|importlib\.resources)\b")
# These modules only print messages or set import paths.
_IGNORED_MODULES = {"__init__.py", "core/errors.py", "compute/forks.py", "core/progress.py"}
# Strings in these calls, variables and keywords are messages, as are those in exceptions.
_MESSAGE_NAMES = {
    "hint",
    "log_message",
    "show_progress",
    "explain_out_of_memory",
    "check_disk",
}


def compute_code_digest(
    file: Path,
    kind: str = "",
    extensions: Path = Path("extensions"),
    versions: Mapping[str, str] = {},
) -> str:
    """Return a digest of the modules that `file` can run for `kind`, and of their data files.

    `versions` has the pinned version of each library, and `extensions` is the study's directory.
    """
    modules = find_reachable_modules(file, kind, extensions)
    parsed_modules = [_parse_module(module.read_bytes()) for module in modules]
    parts = [digest for digest, _ in parsed_modules]
    for library in VERSIONED_LIBRARIES:
        if any(library.replace("-", "_") in names for _, names in parsed_modules):
            parts.append(f"{library}=={versions.get(library)}")
    files = {module for module in modules if module.is_relative_to(extensions)}  # With messages.
    for module in modules:
        if _DATA_ACCESS_PATTERN.search(module.read_bytes()):
            files |= set(filter(_is_data_file, list_files(module.parent)))
    parts += (hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return hashlib.sha256(" ".join(sorted(parts)).encode()).hexdigest()[:16]


def _is_data_file(path: Path) -> bool:
    return path.suffix not in (".py", ".md") and not path.name.startswith(".")


def find_reachable_modules(
    file: Path, kind: str = "", extensions: Path = Path("extensions")
) -> list[Path]:
    """Return `file`, and the modules of the package and of `extensions` that it could import.

    A string literal may name a module too. In "wordshapes.trainers.{kind}.trainer" the placeholder
    matches `kind` if there is such a module, and otherwise any name.
    """
    module_paths, visited_names = {file: Path()}, set[str]()  # Paths from the package root.
    for module in (queue := [file]):
        for name in sorted(_parse_module(module.read_bytes())[1]):
            if name.startswith("."):
                package = ".".join(["wordshapes", *module_paths[module].parent.parts])
                name = resolve_name(name, package)
            if name.startswith("wordshapes.") and name not in visited_names:
                visited_names.add(name)
                matches = _find_modules(name.replace("{kind}", kind or "*"), extensions)
                matches = matches or _find_modules(name.replace("{kind}", "*"), extensions)
                for path, relative_path in matches.items():
                    if (
                        path not in module_paths
                        and relative_path.as_posix() not in _IGNORED_MODULES
                    ):
                        module_paths[path] = relative_path
                        queue.append(path)
    return queue


def _find_modules(name: str, extensions: Path) -> dict[Path, Path]:
    """Return the files of a module, which may have * in its name, and of the packages around it."""
    pattern, matches = "/".join(name.split(".")[1:]), dict[Path, Path]()
    for root in PACKAGE_DIRECTORY, extensions:
        for file in *root.glob(f"{pattern}.py"), *root.glob(f"{pattern}/__init__.py"):
            path = file.relative_to(root)
            paths = [path, *(parent / "__init__.py" for parent in path.parents)]
            matches |= {root / path: path for path in paths if (root / path).exists()}
    return matches


@cache
def _parse_module(source: bytes) -> tuple[str, set[str]]:
    """Return a digest of what a module does, and the names in it that may be of modules."""
    tree = ast.parse(source)
    names = {name for name in _find_module_names(tree) if re.fullmatch(r"\w+(\.[\w*{}]+)*", name)}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            names |= {prefix + alias.name for alias in node.names}
            names |= {prefix[:-1]} if node.module else set()
    return hashlib.sha256(repr(_normalize_tree(tree)).encode()).hexdigest(), names


def _find_module_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(module), names=aliases):
            yield from (module, *(f"{module}.{alias.name}" for alias in aliases))
        case ast.Constant(value=str(text)):
            yield text.partition(":")[0]
        case ast.JoinedStr(values=parts):
            yield "".join(map(_to_glob_pattern, parts)).partition(":")[0]
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _find_module_names(child)


def _to_glob_pattern(part: ast.expr) -> str:
    match part:
        case ast.Constant(value=str(text)):
            return text
        case ast.FormattedValue(value=ast.Name(id="kind") | ast.Attribute(attr="kind")):
            return "{kind}"
    return "*"


def _normalize_tree(node: Any, in_message: bool = False) -> Any:
    """Return the syntax tree without docstrings and messages, in a version-independent form."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr() if in_message:
            return None
        case ast.Constant(value=value):
            return ascii(value)
        case ast.AST():
            in_message = in_message or _is_message(node)
            fields = {
                name: _normalize_tree(value, in_message) for name, value in ast.iter_fields(node)
            }
            return type(node).__name__, sorted(f for f in fields.items() if f[1] not in (None, []))
        case list():
            return [
                _normalize_tree(child, in_message) for child in node if not _is_docstring(child)
            ]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_message(node: ast.AST) -> bool:
    match node:
        case ast.Raise():
            return True
        case (
            ast.Call(func=ast.Name(id=name))
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.keyword(arg=str(name))
        ):
            return name in _MESSAGE_NAMES or name.endswith("Error")
    return False

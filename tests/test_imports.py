"""The source has no import cycle, counting function-level and TYPE_CHECKING imports."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest

from wordshapes.core.extensions import PACKAGE_DIRECTORY

# A package imports only from those before it. docs/architecture.md lists them in this order.
LAYERS = """core storage compute plotting readers downloads corpus embeddings training trainers
treebank encoders probes evaluation minimal_pairs contrasts report study api
cli""".split()  # noqa: SIM905


def build_import_graph(package_directory):
    """Map each module to the modules of the same top-level package that it imports."""
    paths = {
        ".".join(path.relative_to(package_directory.parent).with_suffix("").parts): path
        for path in package_directory.rglob("[!_]*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                prefix = module.split(".")[: -node.level] if node.level else []
                source = ".".join([*prefix, *filter(None, [node.module])])
                graph[module] |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
    return {module: imported & paths.keys() for module, imported in graph.items()}


@pytest.fixture(scope="module")
def import_graph():
    return build_import_graph(PACKAGE_DIRECTORY)


def test_modules_have_no_import_cycle(import_graph):
    assert len(list(TopologicalSorter(import_graph).static_order())) > 100


def test_packages_import_only_from_lower_layers(import_graph):
    upward_imports = [
        (module, imported)
        for module in import_graph
        for imported in import_graph[module]
        if LAYERS.index(imported.split(".")[1]) > LAYERS.index(module.split(".")[1])
    ]
    assert upward_imports == []


@pytest.mark.parametrize(
    "statement",
    [
        "import package.a",
        "from package import a",
        "from package.a import name",
        "from . import a",
        "def function():\n    from .a import name",
    ],
)
def test_import_graph_detects_each_form_of_import(tmp_path, statement):
    (package := tmp_path / "package").mkdir()
    (package / "a.py").write_text("import package.b")
    (package / "b.py").write_text(statement)
    with pytest.raises(CycleError):
        TopologicalSorter(build_import_graph(package)).prepare()

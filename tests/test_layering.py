"""Imports point downwards only, and pyproject.toml declares exactly the packages that are imported."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
# From the bottom up. A module may import from its own layer and from those before it.
LAYERS = [
    {"arrays", "errors", "limits", "text", "files", "version", "concurrency"},
    {"formulas"},
    {"config"},
    {"data"},
    {"network"},
    {"engine"},
    {"events", "intervals", "forecasting", "neuron_values", "model"},
    {"storage", "scoring"},
    {"results"},
    {"training", "explaining"},
    {"report", "export"},
    {"runs"},
    {"analysis", "pruning", "scaffold", "notebook"},
    {"api", "estimators", "__init__"},
    {"cli", "__main__"},
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
# Users expect these as methods of a model and a run. Each method imports, when it is called, one function from above.
UPWARD_METHODS = {
    ("model.py", "nnrun.notebook.views.model_html"),
    ("model.py", "nnrun.runs.exporting.export_model"),
    ("model.py", "nnrun.runs.output_guard.save_outside_runs"),
    ("results.py", "nnrun.notebook.views.run_html"),
}
USER_EXTRAS = ("onnx", "cluster", "sklearn")
INSTALLED_BY_AN_EXTRA = {"distributed"}  # dask[distributed]
INSTALLED_BY_A_NOTEBOOK = {"ipython"}  # imported only where it is already running


def imports_in(node):
    """The dotted names that are imported when the code runs, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "Relative imports would escape these tests."
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from imports_in(child)


IMPORTS = {
    path.relative_to(ROOT): set(imports_in(ast.parse(path.read_text("utf-8"))))
    for path in sorted((ROOT / "nnrun").rglob("*.py"))
}


def top_name(path):
    return path.parts[1].removesuffix(".py")


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_distributions():
    packages = {name.partition(".")[0] for names in IMPORTS.values() for name in names}
    third_party = packages - sys.stdlib_module_names - {"nnrun"}
    providers = packages_distributions()
    return {normalised(provider) for package in third_party for provider in providers.get(package, [package])}


def test_lazy_imports_count_and_those_for_types_do_not():
    code = "import a.b\nif TYPE_CHECKING:\n    import c\nelse:\n    import d\ndef f():\n    from e import g"
    assert list(imports_in(ast.parse(code))) == ["a.b", "d", "e.g"]


def test_every_module_has_a_layer():
    assert {top_name(path) for path in IMPORTS} == HEIGHTS.keys()


def test_no_module_imports_from_a_higher_layer():
    upward = set()
    for path, names in IMPORTS.items():
        for name in sorted(names):
            package, _, inner = name.partition(".")
            # `import nnrun` and `from nnrun import train` go through the package's __init__.
            height = HEIGHTS.get(inner.partition(".")[0], HEIGHTS["__init__"])
            if package == "nnrun" and height > HEIGHTS[top_name(path)]:
                upward.add((path.relative_to("nnrun").as_posix(), name))
    assert upward == UPWARD_METHODS


def test_the_upward_imports_wait_for_a_call():
    for file, name in UPWARD_METHODS:
        module = ast.parse((ROOT / "nnrun" / file).read_text("utf-8"))
        at_import = [node for node in module.body if not isinstance(node, ast.ClassDef)]
        assert name not in {imported for node in at_import for imported in imports_in(node)}


def test_every_imported_package_is_declared():
    optional = [requirement for extra in USER_EXTRAS for requirement in PROJECT["optional-dependencies"][extra]]
    declared = {normalised(requirement) for requirement in PROJECT["dependencies"] + optional}
    assert imported_distributions() - declared - INSTALLED_BY_AN_EXTRA - INSTALLED_BY_A_NOTEBOOK == set()


def test_every_required_package_is_imported():
    required = {normalised(requirement) for requirement in PROJECT["dependencies"]}
    assert required - imported_distributions() == set()

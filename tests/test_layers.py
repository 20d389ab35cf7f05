"""Imports point down only, by the table of layers in docs/architecture.md, and the core, which is
all that lies below `_estimators`, needs no scikit-learn."""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from support import run_python

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "svmfast"
SOURCES = [path for end in ("py", "pyi", "pyx", "pxd") for path in PACKAGE.rglob(f"*.{end}")]


class Layer(NamedTuple):
    depth: int
    part: str


def read_layers():
    """Each top-level name's depth, and the part of its layer that it belongs to.

    A row of the table is a part. Rows with the same number are side by side.
    """
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("\n## ")[1]
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", text, re.MULTILINE)
    return {
        name: Layer(int(depth), cell)
        for depth, cell in rows
        for name in re.findall(r"`(\w+)", cell)
    }


LAYERS = read_layers()


def imported(text):
    """The top-level names of svmfast that `import` and `cimport` lines reach."""
    for path, names in re.findall(r"^\s*from (\S+) c?import (\([^)]*\)|.*)", text, re.MULTILINE):
        assert not path.startswith("."), "relative imports would escape this test"
        if path == "svmfast":
            for name in re.findall(r"\w+", re.sub(r" as \w+|#.*", "", names)):
                yield name if name in LAYERS else "__init__"
        elif path.startswith("svmfast."):
            yield path.split(".")[1]
    for name in re.findall(r"^\s*c?import svmfast\b\.?(\w*)", text, re.MULTILINE):
        yield name or "__init__"


def pointing_up(owner, text):
    depth, part = LAYERS[owner]
    others = {name for name in imported(text) if LAYERS[name].part != part}
    return {name for name in others if LAYERS[name].depth <= depth}


def owner_of(path):
    return Path(path.relative_to(PACKAGE).parts[0]).stem


def test_no_import_points_up():
    faults = {path: pointing_up(owner_of(path), path.read_text("utf-8")) for path in SOURCES}
    assert not {path: names for path, names in faults.items() if names}


def test_the_table_lists_what_is_there():
    assert {owner_of(path) for path in SOURCES} == set(LAYERS)


@pytest.mark.parametrize(
    "line",
    [
        "from svmfast._estimators._kernel_svm import KernelSVM",
        "    from svmfast._dual._newton cimport (\n    Newton,\n)",
        "from svmfast import SVC",
        "from svmfast import _smo, kernels",
        "import svmfast._search._grid",
    ],
)
def test_an_import_that_points_up_is_seen(line):
    assert pointing_up("_kernel", line)
    assert not pointing_up("__main__", line)


def test_parts_of_one_layer_do_not_import_each_other():
    assert pointing_up("_search", "from svmfast._diagnose import _notes")


CORE = [path for path in SOURCES if LAYERS[owner_of(path)].depth > LAYERS["_estimators"].depth]


def imports_sklearn(text):
    return bool(re.search(r"^\s*(from|c?import) sklearn\b", text, re.MULTILINE))


def test_no_line_of_the_core_imports_scikit_learn():
    assert imports_sklearn("def parse():\n    from sklearn.datasets import load_svmlight_file")
    assert not [path for path in CORE if imports_sklearn(path.read_text("utf-8"))]


def test_the_core_loads_where_scikit_learn_cannot(tmp_path):
    paths = [path for path in CORE if path.suffix in (".py", ".pyx")]
    if importlib.util.find_spec("dask") is None:
        paths = [path for path in paths if owner_of(path) != "_dask"]
    dotted = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    names = [name.removesuffix(".__init__") for name in dotted]
    program = f"""
        import importlib, sys
        sys.modules["sklearn"] = None
        for name in {names}:
            importlib.import_module(name)
        print("svmfast._smo" in sys.modules)
    """
    assert run_python(program, tmp_path) == "True\n"

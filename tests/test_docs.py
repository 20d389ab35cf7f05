"""The manual's examples run, its links lead somewhere, and it covers every public name."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import svmfast

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (svmfast, svmfast.kernels, svmfast.plot)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
OURS = [name for name, thing in PUBLIC.items() if thing.__module__.startswith("svmfast")]


def examples(page):
    """A page's `python` blocks. A block marked `py` needs more than a test has."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(compile("\n".join(examples(page)), page.name, "exec"), {})
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_the_menu_lists_every_page():
    menu = (ROOT / "README.md").read_text("utf-8").split("## Manual")[1]
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in menu] == []


@pytest.mark.parametrize("name", OURS)
def test_docstring(name):
    thing = PUBLIC[name]
    text = inspect.getdoc(thing)
    parameters = inspect.signature(thing).parameters
    assert re.search(r"^(Parameters|Attributes)\n-+$" if parameters else r"\w", text, re.MULTILINE)
    for parameter in parameters:
        assert re.search(rf"^(\w+, )*{parameter}(, \w+)* : ", text, re.MULTILINE), parameter
    session = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    assert not doctest.DocTestRunner().run(session).failed


@pytest.mark.parametrize("name", [name for name in OURS if hasattr(PUBLIC[name], "fit")])
def test_methods_have_their_shared_parts(name):
    cls = PUBLIC[name]
    for method in "fit", "predict", "predict_proba", "decision_function", "score", "score_samples":
        text = inspect.getdoc(getattr(cls, method, cls.fit))
        assert re.search(r"^Parameters\n-+\nX : ", text, re.MULTILINE), method

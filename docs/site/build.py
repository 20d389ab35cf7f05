"""Build the site in build/site, from the README, the pages, the docstrings and examples/.

The pages are written to be read in the repository. They are copied into one folder for Sphinx,
with their links adjusted. The README is the front page, and its table of pages is the menu.
"""

import inspect
import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import main

import svmfast

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SOURCE = ROOT / "build" / "site-source"
SITE = ROOT / "build" / "site"
# Where a link leads in the repository, and where on the site.
LINKS = {
    r"(?:\.\./)?examples/(\w+)\.py": r"gallery/\1.rst",
    r"(?:\.\./)?examples/": "gallery/index.rst",
    r"\.\./README\.md": "index.md",
    r"(?:\.\./)?CHANGELOG\.md": "changelog.md",
    r"svmfast/__init__\.py": "api/index.rst",
    r"docs/([^)#]+)": r"\1",
}
ROUTING = ", ".join(
    f"set_{method}_request" for method in ("fit", "partial_fit", "predict", "score", "transform")
)


def adjust_links(text: str) -> str:
    for old, new in LINKS.items():
        text = re.sub(rf"(?<=\]\(){old}(?=[)#])", new, text)
    return text


def menu(readme: str) -> str:
    text = ""
    for caption, links in re.findall(r"^\| ([\w ]+) \| (\[.*)", readme.split("## Manual")[1], re.M):
        pages = re.findall(r"\[(.+?)\]\((.+?)\)", links)
        entries = "".join(f"{title} <{page}>\n" for title, page in pages)
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"
    return text


def write(name: str, text: str) -> None:
    (SOURCE / name).write_text(text, "utf-8")


def write_pages() -> None:
    shutil.copytree(ROOT / "docs" / "img", SOURCE / "img")
    shutil.copy(ROOT / "LICENSE", SOURCE)
    shutil.copy(ROOT / "CITATION.cff", SOURCE)
    for page in ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"):
        write(page.name.lower(), adjust_links(page.read_text("utf-8")))
    readme = adjust_links((ROOT / "README.md").read_text("utf-8"))
    write("index.md", readme + menu(readme))


def heading(title: str, line: str) -> str:
    return f"{title}\n{line * len(title)}\n\n"


def reference_page(name: str, thing: object) -> str:
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}\n"
    return (
        f".. autoclass:: {name}\n   :members:\n   :inherited-members:\n"
        f"   :exclude-members: get_metadata_routing, {ROUTING}\n"
    )


def write_reference() -> None:
    (SOURCE / "api").mkdir()
    sections: dict[str, list[str]] = {}
    for module in svmfast, svmfast.kernels, svmfast.plot:
        for short in module.__all__:
            thing = getattr(module, short)
            if inspect.ismodule(thing):
                continue
            name = f"{module.__name__}.{short}"
            write(f"api/{name}.rst", heading(short, "=") + reference_page(name, thing))
            kind = "Classes" if inspect.isclass(thing) else "Functions"
            sections.setdefault(kind if module is svmfast else module.__name__, []).append(name)
    text = heading("API", "=")
    text += "With :doc:`import svmfast.onnx <../other-tools>`, this is the public interface.\n\n"
    for title, names in sections.items():
        text += heading(title, "-") + ".. autosummary::\n   :toctree:\n   :signatures: none\n\n"
        text += "".join(f"   ~{name}\n" for name in names) + "\n"
    write("api/index.rst", text)


if __name__ == "__main__":
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.rmtree(SITE, ignore_errors=True)
    write_pages()
    write_reference()
    options = "--fail-on-warning", "--quiet", f"--doctree-dir={SOURCE / '.doctrees'}"
    failed = main([*options, f"--conf-dir={HERE}", str(SOURCE), str(SITE)])
    print("The site has faults." if failed else f"The site is at {SITE / 'index.html'}")
    sys.exit(failed)

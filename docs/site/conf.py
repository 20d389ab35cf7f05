"""Sphinx's settings. build.py gathers the pages that they apply to."""

import re
from pathlib import Path

import svmfast

project = "svmfast"
release = svmfast.__version__
copyright = "The svmfast developers"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
    "sphinxcontrib.katex",
]

html_theme = "furo"
html_title = f"svmfast {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False

smartquotes = False  # docstrings quote values such as "rbf"
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3
# Browsers draw MathML themselves, so the site fetches no style sheet or font from another host.
katex_options = 'output: "mathml"'
katex_css_path = "site.css"

default_role = "code"
autosummary_generate = False
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": str(Path(__file__).parents[2] / "examples"),
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
}

CODE_OR_MARKUP = re.compile(r"(`+[^`]*`+)|(?<=[^\W_])_\b|\|")


def escape_markup(app, what, name, thing, options, lines):
    """reStructuredText reads `coef_` as a link, and the bars of a norm as a substitution."""
    for place, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[place] = CODE_OR_MARKUP.sub(lambda found: found[1] or "\\" + found[0], line)


def keep_text(app, environment, reference, text):
    """Inherited docstrings refer to scikit-learn's guide and glossary, which are not here."""
    return text if reference["reftype"] in ("ref", "term") else None


def setup(app):
    app.connect("autodoc-process-docstring", escape_markup, priority=600)
    app.connect("missing-reference", keep_text)

"""The manual's recipes for skops, MLflow and ONNX."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from support import need, recipe, run_python

import svmfast

DOCS = Path(__file__).parents[2] / "docs"
CLASSES = [cls for name in svmfast.__all__ if hasattr(cls := getattr(svmfast, name), "fit")]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())


def run_page(name, library):
    """Run its examples, and of those marked `py` the ones that use the library."""
    blocks = re.findall(r"(?ms)^```(python|py)\n(.*?)^```", (DOCS / name).read_text("utf-8"))
    assert any(kind == "py" and f"import {library}" in code for kind, code in blocks)
    names = {}
    exec("\n".join(c for kind, c in blocks if kind == "python" or f"import {library}" in c), names)
    return names


@pytest.mark.parametrize("library", ["skops", "mlflow"])
def test_the_guides_recipe(library):
    need(library)
    names = run_page("guide.md", library)
    loaded, X = names[f"from_{library}"], names["X_test"]
    assert type(loaded[-1]) is svmfast.SVC
    assert_array_equal(loaded.predict_proba(X), names["pipeline"].predict_proba(X))


def test_the_onnx_recipe():
    need("skl2onnx"), need("onnxruntime")
    names = run_page("other-tools.md", "onnxruntime")
    assert_array_equal(names["labels"], names["pipeline"].predict(names["X"]))


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize("cls", CLASSES)
def test_skops_needs_only_public_names(cls):
    io, (X, t) = need("skops.io"), recipe(60)
    model = cls().fit(X, np.digitize(t, [-0.5, 0.5]) if is_classifier(cls()) else t)
    expected, data = model.predict(X), io.dumps(model)
    trusted = [f"svmfast.{each.__name__}" for each in CLASSES]
    assert_array_equal(io.loads(data, trusted=trusted).predict(X), expected)


def test_a_converted_model_is_served_without_svmfast(tmp_path):
    flavour, (X, t) = need("mlflow.sklearn"), recipe(60)
    model = svmfast.SVC().fit(X, t > 0)
    flavour.save_model(svmfast.to_sklearn(model), "model", pip_requirements=["scikit-learn"])
    program = f"""
    import sys
    sys.modules["svmfast"] = None
    import mlflow.pyfunc, numpy
    print(mlflow.pyfunc.load_model("model").predict(numpy.array({X.tolist()})).tolist())
    """
    assert run_python(program, tmp_path) == f"{model.predict(X).tolist()}\n"

"""The manual's recipes for skops, MLflow and ONNX."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from support import need, recipe, run_python, target_for

import svmfast

DOCS = Path(__file__).parents[2] / "docs"
WRAPPERS = (  # they need an estimator to wrap
    svmfast.MultiOutputClassifier,
    svmfast.MultiOutputRegressor,
    svmfast.OneVsRestClassifier,
)
CLASSES = [
    cls
    for name in svmfast.__all__
    if hasattr(cls := getattr(svmfast, name), "fit") and not issubclass(cls, WRAPPERS)
]


def trusted_for(cls):
    """A calibrated model also needs what scikit-learn's own does."""
    names = [f"svmfast.{each.__name__}" for each in CLASSES]
    if cls is svmfast.CalibratedClassifierCV:
        names.append("sklearn.calibration._CalibratedClassifier")
        names.append("sklearn.calibration._SigmoidCalibration")
    return names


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
def test_the_serving_recipe(library):
    need(library)
    names = run_page("serving.md", library)
    loaded = names[f"from_{library}"]
    X = names["X"]
    assert type(loaded[-1]) is svmfast.SVC
    assert_array_equal(loaded.predict_proba(X), names["pipeline"].predict_proba(X))


def test_the_mapie_recipe():
    need("mapie")
    names = run_page("quantiles.md", "mapie")
    low, high, _ = (model.predict(names["X_test"]) for model in names["overfitted"])
    assert np.mean((low <= names["y_test"]) & (names["y_test"] <= high)) < 0.85
    assert names["coverage"] == pytest.approx(0.9, abs=0.02)


def test_the_onnx_recipe():
    need("skl2onnx"), need("onnxruntime")
    names = run_page("other-tools.md", "onnxruntime")
    assert_array_equal(names["labels"], names["pipeline"].predict(names["X"]))


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize("cls", CLASSES)
def test_skops_needs_only_public_names(cls):
    io = need("skops.io")
    X, t = recipe(60)
    model = cls().fit(X, np.digitize(t, [-0.5, 0.5]) if is_classifier(cls()) else t)
    expected = model.predict(X)
    data = io.dumps(model)
    assert_array_equal(io.loads(data, trusted=trusted_for(cls)).predict(X), expected)


STATES = [
    *(cls(warm_start=True) for cls in CLASSES if "warm_start" in cls().get_params()),
    svmfast.SVC(probability=True, class_weight={0: 2}, random_state=np.random.RandomState(0)),
    svmfast.SVC(kernel="tanimoto"),
    svmfast.LinearSVC(multi_class="crammer_singer", warm_start=True),
    svmfast.KernelRidge(alpha=1e-12),
    svmfast.NystroemSVC(kernel="laplacian", n_components=9),
    svmfast.NystroemSVR(kernel="linear"),
    svmfast.SVCCV(Cs=[1, 2], kernel=["rbf", "linear"], class_weight=[None, {0: 2}], cv=2),
]


def assert_skops_keeps(model, X):
    io = need("skops.io")
    expected = model.predict(X)
    data = io.dumps(model)
    trusted = io.get_untrusted_types(data=data)
    assert not [name for name in trusted if name.startswith("svmfast._")]
    assert_array_equal(io.loads(data, trusted=trusted).predict(X), expected)


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize("container", [sp.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")])
@pytest.mark.parametrize("model", STATES, ids=lambda model: type(model).__name__)
def test_skops_stores_every_state(model, container):
    X, t = recipe(60)
    rows = container(X)
    y = target_for(model, t, 3)
    assert_skops_keeps(clone(model).fit(rows, y).fit(rows, y), rows)


def test_skops_stores_a_large_warm_model():
    X, t = recipe(9000)
    assert_skops_keeps(svmfast.SVC(warm_start=True).fit(X, t > 0), X[:50])


def test_skops_stores_models_from_elsewhere():
    X, t = recipe(60)
    y = np.digitize(t, [-0.5, 0.5])
    svmfast.save_libsvm_model(svmfast.SVC().fit(X, y), "model", zero_based=False)
    assert_skops_keeps(svmfast.load_libsvm_model("model", zero_based=False), X)
    assert_skops_keeps(svmfast.from_sklearn(svmfast.SVR().fit(X, t).to_sklearn()), X)
    assert_skops_keeps(svmfast.LinearSVC().fit(X, y).sparsify(), X)
    assert_skops_keeps(svmfast.SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    assert_skops_keeps(svmfast.SVC(kernel=svmfast.kernels.gram).fit(X, y), X)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_skops_keeps(svmfast.SVRCV(Cs=[1], cv=2).fit(X, t), X)


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
def test_mlflow_stores_every_class():
    flavour = need("mlflow.sklearn")
    X, t = recipe(60)
    models = [cls().fit(X, target_for(cls(), t)) for cls in CLASSES]
    for place, model in enumerate(models):
        trusted = trusted_for(type(model))
        flavour.save_model(model, f"model{place}", pip_requirements=[], skops_trusted_types=trusted)
        assert_array_equal(flavour.load_model(f"model{place}").predict(X), model.predict(X))


def test_a_converted_model_is_served_without_svmfast(tmp_path):
    flavour = need("mlflow.sklearn")
    X, t = recipe(60)
    model = svmfast.SVC().fit(X, t > 0)
    flavour.save_model(svmfast.to_sklearn(model), "model", pip_requirements=["scikit-learn"])
    program = f"""
    import sys
    sys.modules["svmfast"] = None
    import mlflow.pyfunc, numpy
    print(mlflow.pyfunc.load_model("model").predict(numpy.array({X.tolist()})).tolist())
    """
    assert run_python(program, tmp_path) == f"{model.predict(X).tolist()}\n"

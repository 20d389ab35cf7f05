"""skl2onnx's graphs of our meta-estimators, run by onnxruntime."""

import numpy as np
import pandas as pd
import pytest
import sklearn.calibration
import sklearn.multiclass
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import need, recipe

from svmfast import (
    SVC,
    SVR,
    CalibratedClassifierCV,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    MultiOutputClassifier,
    MultiOutputRegressor,
    NystroemSVC,
    OneVsRestClassifier,
)

to_onnx = need("skl2onnx").to_onnx
runtime = need("onnxruntime")
need("svmfast.onnx")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X, t = recipe(90)
Y = np.column_stack([t, X[:, 1], X[:, 2] - t])
y = np.digitize(t, [-0.5, 0.5])
ROWS = (X + 0.1).astype(np.float32)
PROBABLE = SVC(probability=True, random_state=0)
SCALED = make_pipeline(StandardScaler(), SVC())
CLASSIFIERS = [
    SVC(),
    PROBABLE,
    LinearSVC(),
    SCALED,
    NystroemSVC(n_components=20),
    LogisticRegression(),
]
METHODS = ["sigmoid", "isotonic", "temperature"][
    : 2 + hasattr(sklearn.calibration, "_TemperatureScaling")
]


def run(model, rows=ROWS, **options):
    graph = to_onnx(model, rows[:1], options=options or None).SerializeToString()
    is_frame = isinstance(rows, pd.DataFrame)
    feed = {name: rows[[name]].to_numpy() for name in rows} if is_frame else {"X": rows}
    return runtime.InferenceSession(graph).run(None, feed)


def assert_scores(found, model, rows=ROWS, raw=False):
    if isinstance(found, list):  # a map for each row
        found = np.array([[*row.values()] for row in found])
    if hasattr(model, "predict_proba") and not raw:
        expected = model.predict_proba(rows)
    else:
        expected = model.decision_function(rows)
    assert_allclose(found[:, -1] if expected.ndim == 1 else found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "target",
    [t > 0, np.array(["a", "b", "c"])[y], Y > 0, np.c_[np.ones(90), Y > 0, np.zeros(90)]],
    ids=["two", "three", "labels", "constant labels"],
)
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=str)
def test_one_vs_rest(estimator, target):
    model = OneVsRestClassifier(estimator).fit(X, target)
    labels, scores = run(model)
    assert_scores(scores, model)
    if not isinstance(estimator, LogisticRegression):
        assert_array_equal(labels, model.predict(ROWS))


@pytest.mark.parametrize("target", [t > 0, y, Y > 0], ids=["two", "three", "labels"])
@pytest.mark.parametrize("estimator", [SVC(), LinearSVC(), LogisticRegression()], ids=str)
def test_scikit_learns_one_vs_rest_ranks_rightly(estimator, target):
    model = sklearn.multiclass.OneVsRestClassifier(estimator).fit(X, target)
    assert_scores(run(model)[1], model)


def test_scikit_learns_isotonic_calibration_interpolates():
    model = sklearn.calibration.CalibratedClassifierCV(SVC(), method="isotonic").fit(X, y)
    rows = ROWS.astype(np.float64)
    assert_scores(run(model, rows)[1], model, rows)


def test_members_of_two_libraries_are_refused():
    model = OneVsRestClassifier(SVC()).fit(X, y)
    model.estimators_[1] = LogisticRegression().fit(X, y == 1)
    with pytest.raises(ValueError, match="decision values and probabilities"):
        run(model)


def test_raw_scores_and_one_kernel():
    model = OneVsRestClassifier(PROBABLE).fit(X, y)
    assert_scores(run(model, raw_scores=True)[1], model, raw=True)
    graph = to_onnx(OneVsRestClassifier(SCALED).fit(X, y), ROWS[:1]).graph
    kinds = [node.op_type for node in graph.node]
    assert (kinds.count("Scaler"), kinds.count("Exp")) == (1, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "estimator",
    [
        SVR(),
        LinearSVR(),
        make_pipeline(StandardScaler(), SVR()),
        KernelRidge(kernel="rbf"),
        Ridge(),
    ],
    ids=str,
)
def test_many_targets(estimator, dtype):
    model = MultiOutputRegressor(estimator).fit(X, np.where(Y > 1.5, np.nan, Y))
    assert_allclose(run(model, ROWS.astype(dtype))[0], model.predict(ROWS), atol=1e-4)


@pytest.mark.parametrize("names", [[0.0, 1.0, 2.0], ["a", "b", "c"]])
@pytest.mark.parametrize("estimator", CLASSIFIERS[:-1], ids=str)
def test_many_targets_of_classes(estimator, names):
    model = MultiOutputClassifier(estimator).fit(X, np.array(names)[np.c_[y, Y > 0]])
    labels, scores = run(model)
    assert_array_equal(labels, model.predict(ROWS))
    for found, member in zip(scores, model.estimators_, strict=True):
        assert_scores(found, member)


@pytest.mark.parametrize("target", [t > 0, y], ids=["two", "three"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "estimator", [PROBABLE, LinearSVC(), SCALED, SVC(gamma=0.2), "frozen"], ids=str
)
def test_calibration(estimator, method, target):
    if estimator == "frozen":
        estimator = FrozenEstimator(SVC().fit(X, target))
    model = CalibratedClassifierCV(estimator, method=method, cv=2).fit(X, target)
    rows = ROWS.astype(np.float64)
    labels, scores = run(model, rows)
    assert_scores(scores, model, rows)
    assert_array_equal(labels, model.predict(rows))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), OneVsRestClassifier(SVC())),
        GridSearchCV(OneVsRestClassifier(PROBABLE), {"estimator__C": [2]}, cv=2),
        CalibratedClassifierCV(OneVsRestClassifier(SVC()), cv=2),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
    ],
    ids=str,
)
def test_nested_models(model):
    model = clone(model).fit(X, y)
    labels, scores = run(model)
    assert_array_equal(labels, model.predict(ROWS))
    assert_scores(scores, model)


@pytest.mark.parametrize("estimator", [SVC(), SCALED], ids=str)
def test_a_data_frame(estimator):
    frame = pd.DataFrame(X + np.array([1e9, 0, 0, 0]), columns=list("abcd"))
    model = OneVsRestClassifier(estimator).fit(frame, y)
    assert_scores(run(model, frame)[1], model, frame)

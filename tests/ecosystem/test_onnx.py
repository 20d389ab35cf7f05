"""skl2onnx's graphs of our estimators, run by onnxruntime."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import need, recipe, target_for

from svmfast import (
    SVC,
    SVCCV,
    SVR,
    SVRCV,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    NystroemSVC,
    NystroemSVR,
    OneClassSVM,
)

to_onnx, runtime = need("skl2onnx").to_onnx, need("onnxruntime")
need("svmfast.onnx")
pytestmark = pytest.mark.filterwarnings(
    "ignore:The best point lies on the edge", "ignore:For . of . pairs", "error::FutureWarning"
)
X, t = recipe(120)
ROWS = (X + 0.1).astype(np.float32)
PROBABLE = SVC(probability=True, random_state=0)
with_each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])
with_each_count = pytest.mark.parametrize("n_classes", [2, 4])


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def run(model, rows=ROWS, **options):
    graph = to_onnx(model, rows[:1], options=options or None).SerializeToString()
    outputs = runtime.InferenceSession(graph).run(None, {"X": rows})
    maps = isinstance(outputs[-1], list)
    return [outputs[0], np.array([[*row.values()] for row in outputs[1]])] if maps else outputs


def assert_same_scores(scores, model, raw=False):
    probable = hasattr(model, "predict_proba") and not raw
    expected = model.predict_proba(ROWS) if probable else model.decision_function(ROWS)
    assert_allclose(scores[:, -1] if expected.ndim == 1 else scores, expected, atol=1e-4)


@with_each_type
@with_each_count
@pytest.mark.parametrize(
    "model",
    [
        scaled(SVC()),
        scaled(PROBABLE),
        SVC(kernel="linear", probability=True, random_state=0),
        SVC(kernel="sigmoid", decision_function_shape="ovo"),
        NuSVC(nu=0.4, kernel="poly", coef0=1, degree=2),
        scaled(LinearSVC()),
        scaled(NystroemSVC(n_components=40)),
        NystroemSVC(kernel="poly", coef0=1, n_components=20),
        LinearSVC(fit_intercept=False),
        scaled(SVCCV(Cs=[1, 3], cv=2, probability=True, random_state=0)),
        GridSearchCV(PROBABLE, {"C": [1, 3]}, cv=2),
    ],
    ids=str,
)
def test_classifiers(model, n_classes, dtype):
    model = clone(model).fit(X, 3 * target_for(model, t, n_classes) - 1)
    before = pickle.dumps(model)
    labels, scores = run(model, ROWS.astype(dtype))
    assert pickle.dumps(model) == before
    assert_array_equal(labels, model.predict(ROWS))
    assert_same_scores(scores, model)


@pytest.mark.parametrize("names", [["é", "b"], [False, True], [2.0, -7.0]])
def test_nystroems_labels_and_a_sparse_fit(names):
    model = NystroemSVC(n_components=30).fit(sp.csr_array(X), np.array(names)[1 * (t > 0)])
    assert_array_equal(run(model)[0], model.predict(ROWS))


@with_each_count
@pytest.mark.parametrize("options", [{"zipmap": False}, {"zipmap": False, "raw_scores": True}])
def test_options_named_classes_and_a_sparse_fit(options, n_classes):
    y = np.array(list("dbca"))[target_for(SVC(), t, n_classes)]
    model = clone(PROBABLE).fit(sp.csr_array(X), y)
    labels, scores = run(model, **options)
    assert_array_equal(labels, model.predict(ROWS))
    assert_same_scores(scores, model, "raw_scores" in options)


@with_each_count
@pytest.mark.parametrize(
    "model",
    [
        *(
            CalibratedClassifierCV(inner, cv=2)
            for each in (SVC(), PROBABLE, LinearSVC(), NystroemSVC(), SVCCV(Cs=[1], cv=2))
            for inner in (each, scaled(each))
        ),
        OneVsOneClassifier(SVC()),
        ensemble.BaggingClassifier(PROBABLE, 2, random_state=0),
        ensemble.VotingClassifier([("a", PROBABLE)], voting="soft", flatten_transform=False),
        ensemble.StackingClassifier([("a", PROBABLE)], LinearSVC(), cv=2),
    ],
    ids=str,
)
def test_calibrators_and_ensembles(model, n_classes):
    model = clone(model).fit(X, target_for(model, t, n_classes))
    labels, scores = run(model)
    assert_array_equal(labels.ravel(), model.predict(ROWS))
    assert_same_scores(scores, model)


@with_each_count
@pytest.mark.parametrize("inner", [SVC(), PROBABLE, LinearSVC(), NystroemSVC()], ids=str)
def test_one_against_the_rest(inner, n_classes):
    model = OneVsRestClassifier(inner).fit(X, target_for(inner, t, n_classes))
    labels, scores = run(model, raw_scores=True)
    assert_array_equal(labels, model.predict(ROWS))
    assert_same_scores(scores, model, raw=True)


@with_each_type
@pytest.mark.parametrize(
    "model",
    [
        scaled(SVR()),
        SVR(epsilon=99),  # which has no support vectors
        NuSVR(kernel="linear"),
        LinearSVR(fit_intercept=False),
        SVRCV(Cs=[1, 3], cv=2),
        OneClassSVM(),
        NystroemSVR(n_components=40),
        NystroemSVR(kernel="linear"),
        ensemble.BaggingRegressor(KernelRidge(), 2),
    ],
    ids=str,
)
def test_regressors_and_outliers(model, dtype):
    model = clone(model).fit(X, t)
    outputs = run(model, ROWS.astype(dtype))
    assert_allclose(outputs[0].ravel(), model.predict(ROWS), atol=1e-4)
    if isinstance(model, OneClassSVM):
        assert_same_scores(outputs[1], model)


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "sigmoid"])
def test_kernel_ridge_keeps_float64(kernel):
    shift = 1e6 * (kernel == "rbf")
    model = KernelRidge(1e-3, kernel=kernel).fit(X + shift, np.c_[t, -t, t * t])
    assert_allclose(run(model, X + 0.1 + shift)[0], model.predict(X + 0.1 + shift), atol=1e-7)


@pytest.mark.parametrize(
    ("model", "n_classes", "cause"),
    [
        *(
            (cls(kernel=name), 2, f"{cls.__name__} with the {name} kernel")
            for cls in (SVC, SVR, KernelRidge, NystroemSVC, NystroemSVR)
            for name in ("laplacian", "chi2", "cosine", "intersection", "tanimoto")
        ),
        (SVC(kernel=lambda A, B: A @ B.T), 2, "a callable kernel"),
        (SVC(break_ties=True), 3, "break_ties"),
        (ensemble.BaggingClassifier(SVC(), 2), 3, "BaggingClassifier: .* probability=True"),
        (ensemble.AdaBoostClassifier(SVC(C=99), n_estimators=2), 3, "AdaBoostClassifier"),
        (ensemble.VotingClassifier([("a", SVC())], flatten_transform=False), 3, "own votes"),
        (ensemble.StackingClassifier([("a", scaled(SVC()))], cv=2), 2, "StackingClassifier"),
        (OneVsRestClassifier(SVC()), 2, "raw_scores"),
    ],
    ids=str,
)
def test_refusals(model, n_classes, cause):
    model = clone(model).fit(X - X.min(), target_for(SVC(), t, n_classes))
    with pytest.raises(ValueError, match=cause):
        to_onnx(model, ROWS[:1])


def test_a_ridge_whose_sums_cancel_gets_a_warning():
    with pytest.warns(UserWarning, match="loses digits"):
        to_onnx(KernelRidge(alpha=1e-12).fit(X * 100, t), X[:1])


def test_precomputed_and_unfitted_models_are_refused():
    with pytest.raises(ValueError, match="the precomputed kernel"):
        to_onnx(SVR(kernel="precomputed").fit(X @ X.T, t), X[:1] @ X.T)
    for model in SVC(), SVRCV(), KernelRidge(), NystroemSVR():
        with pytest.raises(NotFittedError):
            to_onnx(model, ROWS[:1])

"""skl2onnx's graphs of our estimators, run by onnxruntime."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from support import need, recipe, target_for

import svmfast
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
    QuantileSVR,
    compress,
)

to_onnx = need("skl2onnx").to_onnx
runtime = need("onnxruntime")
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
    is_frame = isinstance(rows, pd.DataFrame)
    feed = {name: rows[[name]].to_numpy() for name in rows} if is_frame else {"X": rows}
    outputs = runtime.InferenceSession(graph).run(None, feed)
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
        scaled(LinearSVC(probability=True)),
        LinearSVC(probability=True, class_weight={-1: 10}),  # whose labels move its probabilities
        NystroemSVC(n_components=40, probability=True),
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


@with_each_count
def test_linear_probabilities_against_the_rest(n_classes):
    y = target_for(SVC(), t, n_classes)
    for model in (
        OneVsRestClassifier(LinearSVC(probability=True)),
        svmfast.OneVsRestClassifier(LinearSVC(probability=True)),
        OneVsRestClassifier(NystroemSVC(n_components=20, probability=True)),
    ):
        assert_same_scores(run(model.fit(X, y))[1], model)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("quantile", [0.9, [0.55, 0.45, 0.6, 0.5]], ids=str)
def test_quantiles_keep_their_order(quantile, kernel):
    model = QuantileSVR(quantile, kernel=kernel, C=5).fit(X, t)
    (values,) = run(model, 3 * ROWS)
    assert_allclose(values, model.predict(3 * ROWS).reshape(len(ROWS), -1), atol=1e-5)


@with_each_count
@pytest.mark.parametrize("model", [scaled(PROBABLE), SVC(kernel="linear"), SVR()], ids=str)
def test_compressed_models(model, n_classes):
    small = compress(clone(model).fit(X, target_for(model, t, n_classes)), X, n_vectors=3)
    results = run(small)
    assert_allclose(results[0].ravel(), small.predict(ROWS), atol=1e-5)
    if not is_regressor(model):
        assert_same_scores(results[1], small)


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
        CalibratedClassifierCV(LinearSVC(probability=True), cv=2),
        ensemble.BaggingClassifier(LinearSVC(probability=True), 2, random_state=0),
        ensemble.StackingClassifier([("a", LinearSVC(probability=True))], LinearSVC(), cv=2),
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
    ],
    ids=lambda value: type(value).__name__,
)
def test_refusals(model, n_classes, cause):
    model = clone(model).fit(X - X.min(), target_for(SVC(), t, n_classes))
    with pytest.raises(ValueError, match=cause):
        to_onnx(model, ROWS[:1])


@pytest.mark.parametrize("model", [KernelRidge(kernel="poly"), SVR(kernel="poly")], ids=str)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_model_whose_sums_cancel_is_refused(model):
    with pytest.raises(ValueError, match="would predict differently in ONNX"):
        to_onnx(clone(model).fit(X + 1e4, t), X[:1])


def assert_same_predictions(model, rows, **options):
    outputs = run(model, rows, **options)
    if is_regressor(model):
        assert_allclose(outputs[0].ravel(), model.predict(rows).ravel(), rtol=0, atol=1e-4)
        return
    assert_array_equal(outputs[0].ravel(), model.predict(rows))
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    expected = getattr(model, method)(rows)
    scores = outputs[1][:, -1] if expected.ndim == 1 else outputs[1]
    assert_allclose(scores, expected, rtol=1e-6, atol=1e-3)


FRAME = pd.DataFrame(
    {
        "count": np.round(3 * X[:, 0]).astype(np.int64),
        "single": X[:, 1].astype(np.float32),
        "double": X[:, 2],
        "flag": X[:, 3] > 0,
    }
)
EVERY_KIND = [
    SVC(),
    PROBABLE,
    NuSVC(nu=0.7, kernel="linear"),
    SVR(),
    NuSVR(),
    OneClassSVM(),
    LinearSVC(),
    LinearSVR(),
    KernelRidge(kernel="rbf"),
    NystroemSVC(n_components=20),
    NystroemSVR(n_components=20),
    SVCCV(Cs=[1], cv=2),
    SVRCV(Cs=[1], cv=2),
]


@pytest.mark.parametrize("model", EVERY_KIND, ids=str)
def test_a_frames_columns_of_mixed_types(model):
    y = target_for(model, t, 3)
    rows = FRAME.assign(double=FRAME["double"] + 0.1)
    assert_same_predictions(clone(model).fit(FRAME, y), rows)
    chosen = ColumnTransformer([("scaled", StandardScaler(), ["count", "double"])])
    for first in ColumnTransformer([("all", "passthrough", list(FRAME))]), chosen:
        assert_same_predictions(make_pipeline(first, clone(model)).fit(FRAME, y), rows)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()], ids=str)
def test_a_scaler_keeps_a_frames_digits_or_is_refused(scaler):
    frame = FRAME.drop(columns="flag").assign(double=FRAME["double"] + 1.7e9)
    model = make_pipeline(scaler, KernelRidge(kernel="rbf"))
    for rows in frame.astype(np.float64), frame.iloc[:, ::-1]:
        assert_same_predictions(model.fit(rows, t), rows)
    with pytest.raises(ValueError, match="to the type of the first, 'count'"):
        to_onnx(model.fit(frame, t), frame[:1])


def test_a_frames_columns_go_by_name_and_must_all_be_there():
    model = SVR().fit(FRAME, t)
    assert_allclose(run(model, FRAME.iloc[:, ::-1])[0].ravel(), model.predict(FRAME), atol=1e-6)
    with pytest.raises(ValueError, match="has 1 features, but SVR is expecting 4"):
        to_onnx(model, FRAME[["double"]][:1])


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(NystroemSVR(n_components=20), {"C": [1]}, cv=2),
        ensemble.VotingRegressor([("a", KernelRidge(kernel="rbf")), ("b", SVR())]),
    ],
    ids=str,
)
def test_a_frame_in_an_ensemble(model):
    frame = FRAME.astype(np.float32)
    assert_same_predictions(clone(model).fit(frame, target_for(model, t, 3)), frame + 0.1)


@with_each_count
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="linear", C=100),
        SVC(kernel="linear", probability=True, random_state=0),
        SVR(kernel="linear"),
        OneClassSVM(gamma=0.3),
        SVC(gamma=0.3, C=1e4, probability=True, random_state=0),
        KernelRidge(1e-6),
        KernelRidge(kernel="rbf"),
        LinearSVC(),
    ],
    ids=str,
)
def test_a_column_far_from_the_origin(model, container, n_classes):
    offset = [0, 0, 0, 1.7e9]
    model = clone(model).fit(container(X + offset), target_for(model, t, n_classes))
    assert_same_predictions(model, X + 0.1 + offset)


@with_each_type
def test_a_linear_kernel_is_exported_as_its_weights(dtype):
    scale = np.array([1, 1e3, 1e-2, 1])
    model = OneClassSVM(kernel="linear").fit(X * scale + 1e4, t)
    rows = (ROWS * scale + 1e4).astype(dtype)
    assert_array_equal(run(model, rows)[0].ravel(), model.predict(rows))
    sizes = [np.prod(each.dims) for each in to_onnx(model, rows[:1]).graph.initializer]
    assert max(sizes) == X.shape[1]


def test_rbf_on_columns_far_wider_than_its_kernel():
    rows = X + np.outer(t > 0, [0, 0, 0, 1e9])
    for model in KernelRidge(kernel="rbf"), SVR(gamma=0.3):
        assert_same_predictions(model.fit(rows, t), rows + 0.1)


def test_targets_that_float32_cannot_hold_come_as_float64():
    assert run(SVR().fit(X, t))[0].dtype == np.float32
    assert_same_predictions(SVR().fit(X, t + 1e9), ROWS)
    both = MultiOutputRegressor(SVR()).fit(X, np.c_[t, t + 1e9])
    assert_allclose(run(both)[0], both.predict(ROWS), rtol=1e-6, atol=1e-4)


def test_probabilities_of_many_classes():
    model = clone(PROBABLE).fit(X, t.argsort().argsort() // 10)
    assert_allclose(run(model, X, zipmap=False)[1], model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("opset", [11, 15, 18])
def test_older_operator_sets(opset):
    model = clone(PROBABLE).fit(X, target_for(PROBABLE, t, 3))
    graph = to_onnx(model, ROWS[:1], target_opset=opset, options={"zipmap": False})
    need("onnx").checker.check_model(graph, full_check=True)
    scores = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": ROWS})[1]
    assert_same_scores(scores, model)


def test_precomputed_and_unfitted_models_are_refused():
    with pytest.raises(ValueError, match="the precomputed kernel"):
        to_onnx(SVR(kernel="precomputed").fit(X @ X.T, t), X[:1] @ X.T)
    for model in SVC(), SVRCV(), KernelRidge(), NystroemSVR():
        with pytest.raises(NotFittedError):
            to_onnx(model, ROWS[:1])

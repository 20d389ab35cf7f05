"""Whatever container scikit-learn takes gives the model that an array gives."""

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from support import values_of

import svmfast

pytestmark = pytest.mark.filterwarnings("ignore:.*feature names")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X = np.random.default_rng(0).integers(0, 4, (60, 3)).astype(float)
y = np.digitize(X @ [1, -1, 0.5], [0, 1.4])
weights = 1.0 + np.arange(60) % 2
frame = pd.DataFrame(X, columns=list("abc"))


@pytest.fixture(autouse=True)
def _without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array):
    return da.from_array(array, (25, *array.shape[1:]))


def partitioned(table):
    pytest.importorskip("pyarrow")
    return pytest.importorskip("dask.dataframe").from_pandas(table, 2)


def dot_kernel(A, B):
    return np.asarray(A) @ np.asarray(B).T


MODELS = [
    svmfast.SVC(tol=1e-9),
    svmfast.SVR(tol=1e-9),
    svmfast.KernelRidge(),
    svmfast.LinearSVC(tol=1e-12),
    svmfast.LinearSVR(),
    svmfast.NystroemSVC(n_components=9, random_state=0, tol=1e-12),
    svmfast.SVCCV(Cs=[1], gammas=[1], cv=2),
]
ROWS = {
    "sparse frame": lambda: frame.astype(pd.SparseDtype(float, 0)),
    "sparse frame of integers": lambda: frame.astype(int).astype(pd.SparseDtype(int, 0)),
    "Dask frame": lambda: partitioned(frame),
    "Dask array of unknown length": lambda: partitioned(frame).values,
    "Dask array of objects": lambda: chunked(X.astype(object)),
    "big-endian Dask array": lambda: chunked(X.astype(">f8")),
    "big-endian array": lambda: X.astype(">f4"),
}
VECTORS = {
    "list": list,
    "series": pd.Series,
    "categories": lambda values: pd.Series(values, dtype="category"),
    "Dask series": lambda values: partitioned(pd.Series(values)),
    "Dask array of objects": lambda values: chunked(values.astype(object)),
}


def name_of(model):
    return type(model).__name__


@pytest.mark.parametrize("model", MODELS, ids=name_of)
@pytest.mark.parametrize("container", ROWS)
def test_rows(model, container):
    rows = ROWS[container]()
    fitted = clone(model).fit(rows, y)
    expected = clone(model).fit(X, y)
    assert_allclose(values_of(fitted, rows), values_of(expected, X), atol=1e-5)
    assert fitted.score(rows, y) == pytest.approx(expected.score(X, y))


def test_a_large_sparse_frame_stays_sparse(monkeypatch):
    monkeypatch.setattr("svmfast._data._table.NUMBERS", 10)
    model = svmfast.SVC().fit(ROWS["sparse frame"](), y)
    assert model.support_vectors_.format == "csr"
    assert_array_equal(model.predict(frame), svmfast.SVC().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="contains NaN"):
        model.fit(frame.replace(3, np.nan).astype(pd.SparseDtype(float, 0)), y)


def test_a_callable_kernel_gets_a_dask_frame_computed():
    model = svmfast.SVC(kernel=dot_kernel).fit(partitioned(frame), y)
    assert_array_equal(model.predict(partitioned(frame)), clone(model).fit(X, y).predict(X))


def test_a_dask_frames_columns_are_checked():
    model = svmfast.LinearSVC().fit(partitioned(frame), y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(partitioned(frame[list("cba")]))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3], *MODELS[5:]], ids=name_of)
@pytest.mark.parametrize("container", VECTORS)
def test_string_labels_and_weights_beside_dask_rows(model, container):
    labels = np.array(["a", "b", "c"])[y]
    wrap = VECTORS[container]
    fitted = clone(model).fit(chunked(X), wrap(labels), wrap(weights))
    assert_array_equal(fitted.predict(chunked(X)), clone(model).fit(X, labels, weights).predict(X))


@pytest.mark.parametrize(
    ("wrap", "target"),
    [
        (OneVsRestClassifier, y),
        (OneVsRestClassifier, y > 0),
        (OneVsRestClassifier, np.c_[y > 0, y > 1]),
        (lambda model: CalibratedClassifierCV(model, cv=2), y),
        (lambda model: TunedThresholdClassifierCV(model, cv=2), y > 0),
    ],
)
@pytest.mark.filterwarnings("ignore:The `numpy.interp` function is not implemented by Dask")
def test_meta_estimators_take_a_dask_array(wrap, target):
    model = wrap(svmfast.LinearSVC(tol=1e-12))
    labels = clone(model).fit(chunked(X), target).predict(chunked(X))
    assert_array_equal(labels, model.fit(X, target).predict(X))


def test_predictions_stay_lazy_in_dasks_own_calls():
    scores = svmfast.LinearSVC().fit(X, y).decision_function(chunked(X))
    for result in scores.ravel(), np.argmax(scores, axis=1), X + scores, chunked(X) * scores:
        assert isinstance(result, da.Array)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC", "LinearSVR"])
@pytest.mark.parametrize("container", list(ROWS)[::2])
def test_under_the_patch_predictions_are_numpys(name, container):
    rows = ROWS[container]()
    svmfast.patch_sklearn()
    try:
        predictions = getattr(sklearn.svm, name)().fit(rows, y).predict(rows)
    finally:
        svmfast.unpatch_sklearn()
    assert type(predictions) is np.ndarray
    assert_allclose(predictions, getattr(svmfast, name)().fit(X, y).predict(X), atol=1e-9)

"""Plain frames and series go round scikit-learn's check, and nobody can tell."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import svmfast
from svmfast._data._frames import read_frame
from svmfast._estimators import _validation

pl = pytest.importorskip("polars")  # it does not load under Wine

X = np.random.default_rng(0).integers(0, 4, (40, 3)).astype(float)
y = np.digitize(X @ [1, -1, 0.5], [0, 1.4])
words = np.array(["b", "a", "cc"])[y]
frame = pd.DataFrame(X, columns=list("abc"))
polar = pl.DataFrame(X, schema=list("abc"))
hole = np.where(np.arange(40) == 7, None, 1)

PLAIN = {
    "floats": frame,
    "numbered": pd.DataFrame(X),
    "float32": frame.astype("f4"),
    "mixed": frame.astype({"a": bool, "b": "i1"}),
    "truth values": frame.astype(bool),
    "nullable": frame.astype({"a": "Int64", "b": "Float32"}),
    "reordered": frame[list("cab")],
    "renamed": frame.add_prefix("x"),
    "narrow": frame[list("ab")],
    "NaN": frame.assign(a=np.nan),
    "NA": frame.assign(a=pd.array(hole, "Int64")),
    "polars": polar,
    "polars, mixed": polar.cast({"a": pl.Boolean, "b": pl.UInt8}),
    "polars, reordered": polar.select(list("cab")),
    "polars, null": polar.with_columns(a=pl.Series(hole.tolist())),
}
UNUSUAL = {
    "empty": frame[:0],
    "no columns": frame[[]],
    "names and numbers": frame.set_axis(["a", 1, "c"], axis=1),
    "one name twice": frame.set_axis(list("aab"), axis=1),
    "two levels": frame.set_axis(pd.MultiIndex.from_product([["x"], list("abc")]), axis=1),
    "categories": frame.astype("category"),
    "sparse": frame.astype(pd.SparseDtype(float, 0)),
    "complex": frame.astype(complex),
    "strings": frame.assign(a=words),
    "polars, empty": polar[:0],
    "polars, strings": polar.with_columns(a=pl.Series(words)),
    "polars, dates": polar.cast({"a": pl.Int32}).cast({"a": pl.Date}),
}
VECTORS = {
    "integers": pd.Series(y),
    "truth values": pd.Series(y > 0),
    "nullable": pd.Series(y, dtype="Int64"),
    "strings": pd.Series(words),
    "objects": pd.Series(words, dtype=object),
    "categories": pd.Series(words, dtype="category"),
    "NaN": pd.Series(y).where(y > 0),
    "no string": pd.Series(words).where(y > 0),
    "no category": pd.Series(words, dtype="category").where(y > 0),
    "fractions": pd.Series(y / 3),
    "short": pd.Series(y[1:]),
    "polars": pl.Series(y),
    "polars, strings": pl.Series(words),
    "polars, null": pl.Series(hole.tolist()),
    "polars, no string": pl.Series([None, *words[1:].tolist()]),
}


def outcome(call):
    """Its arrays or the type of its error, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = [np.asarray(each) for each in call()]
            result = [(each.dtype, each.tolist()) for each in result]
        except (ValueError, TypeError) as error:
            result = type(error)
    return result, [str(each.message) for each in caught]


def assert_as_by_sklearn(call, monkeypatch):
    quick = outcome(call)
    monkeypatch.setattr(_validation, "read_frame", lambda X: None)
    monkeypatch.setattr(_validation, "read_series", lambda y: None)
    assert quick == outcome(call)


@pytest.mark.parametrize("name", PLAIN | UNUSUAL)
def test_which_frames_are_plain(name):
    assert (read_frame((PLAIN | UNUSUAL)[name]) is not None) == (name in PLAIN)


@pytest.mark.parametrize("model", [svmfast.SVC(), svmfast.LinearSVR(), svmfast.KernelRidge()])
@pytest.mark.parametrize("name", PLAIN)
def test_a_fit_on_a_frame(model, name, monkeypatch):
    def call():
        fitted = clone(model).fit(PLAIN[name], y)
        names = getattr(fitted, "feature_names_in_", None)
        return fitted.predict(PLAIN[name]), fitted.n_features_in_, names

    assert_as_by_sklearn(call, monkeypatch)


@pytest.mark.parametrize("trained_on", [X, frame, polar], ids=["array", "pandas", "polars"])
@pytest.mark.parametrize("name", PLAIN)
def test_columns_are_compared_with_those_of_the_fit(trained_on, name, monkeypatch):
    model = svmfast.SVC().fit(trained_on, y)
    assert_as_by_sklearn(lambda: [model.decision_function(PLAIN[name])], monkeypatch)


@pytest.mark.parametrize("name", VECTORS)
def test_a_series_as_labels(name, monkeypatch):
    assert_as_by_sklearn(lambda: [svmfast.SVC().fit(X, VECTORS[name]).predict(X)], monkeypatch)


@pytest.mark.parametrize("name", VECTORS)
def test_a_series_as_targets_and_weights(name, monkeypatch):
    def call():
        return [svmfast.SVR().fit(X, VECTORS[name], VECTORS[name]).predict(X)]

    assert_as_by_sklearn(call, monkeypatch)


def test_a_refit_forgets_the_names():
    model = svmfast.SVC().fit(frame, y)
    assert_array_equal(model.feature_names_in_, np.array(list("abc"), object), strict=True)
    assert not hasattr(model.fit(pd.DataFrame(X), y), "feature_names_in_")

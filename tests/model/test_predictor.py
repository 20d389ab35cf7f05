"""Each kind of Model and of X, against a few lines of NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from support import draw

from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import PrecomputedOperator
from svmfast._model import _predictor
from svmfast._model._model import Model
from svmfast._model._predictor import OperatorRows, Predictor
from svmfast._parallel._context import Context

CONTEXT = Context(2)
X = np.random.default_rng(0).integers(-3, 4, (50, 8)).astype(float)
CONTAINERS = {
    "float64": np.array,
    "float32": np.float32,
    "int8": np.int8,
    "columns": np.asfortranarray,
    "csr": sp.csr_array,
}


@pytest.fixture(params=["whole", "batches"])
def batches(request, monkeypatch):
    if request.param == "batches":
        monkeypatch.setattr(_predictor, "_BATCH_WORK", 7)
        monkeypatch.setattr(_predictor, "_BLOCK_SIZE", 100)


def model_and_features(kind, n_outputs):
    """A Model, and the columns that its coefficients weigh on X."""
    kernel = Kernel("linear")
    vectors = None
    support = None
    features = X
    if kind == "landmarks":
        kernel = Kernel("rbf", 0.05)
        vectors = draw(20, 8, 1, 1)
        features = rbf_kernel(X, vectors, 0.05)
    elif kind == "monomials":
        kernel = Kernel("poly", 4.0, 1, 9.0)
        features = np.column_stack([np.full(len(X), 3), 2 * X])
    elif kind == "all columns":
        kernel = Kernel("precomputed")
    elif kind == "support":
        kernel = Kernel("precomputed")
        support = np.array([6, 1, 3])
        features = X[:, support]
    coef = np.random.default_rng(2).normal(size=(features.shape[1], n_outputs)).T
    if kind == "sparse w":
        coef = sp.csr_matrix(coef)
    return Model("any", kernel, vectors, coef, np.arange(n_outputs) / 7, support), features


KINDS = ["w", "sparse w", "landmarks", "monomials", "all columns", "support"]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_decision_and_labels(kind, n_outputs, container, batches):
    model, features = model_and_features(kind, n_outputs)
    expected = features @ model.coef.T + model.intercept
    predictor = Predictor(model, 8, CONTEXT)
    samples = CONTAINERS[container](X)
    decision = predictor.decision(samples, CONTEXT)
    assert decision.flags.c_contiguous
    assert_allclose(decision, expected, atol=1e-12)
    labels = expected[:, 0] > 0 if n_outputs == 1 else expected.argmax(axis=1)
    assert_array_equal(predictor.labels(samples, CONTEXT), labels)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", KINDS)
def test_samples_in_place_are_checked(kind, dtype, batches):
    predictor = Predictor(model_and_features(kind, 3)[0], 8, CONTEXT)
    spoilt = X.astype(dtype)
    spoilt[-1, 0] = np.nan
    for method in predictor.decision, predictor.labels:
        with pytest.raises(ValueError, match="contains NaN"):
            method(spoilt, CONTEXT)


@pytest.mark.parametrize(("kind", "used"), [("all columns", range(8)), ("support", [1, 3, 6])])
def test_an_operator_is_asked_only_for_the_columns_that_count(kind, used, batches):
    asked = set()

    class Recording(PrecomputedOperator):
        def block(self, rows, columns):
            asked.update(columns.tolist())
            return super().block(rows, columns)

    model, features = model_and_features(kind, 3)
    rows = np.arange(49, 0, -2, dtype=np.int32)
    samples = OperatorRows(Recording(X, CONTEXT), rows)
    decision = Predictor(model, 8, CONTEXT).decision(samples, CONTEXT)
    assert_allclose(decision, features[rows] @ model.coef.T + model.intercept, atol=1e-12)
    assert asked == set(used)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0], [2, 0, 1]])
def test_a_tie_goes_to_the_first_class_in_the_label_order(order):
    cycle = np.array([1.0, -1.0, 3.0])  # 0 beats 1, 2 beats 0, and 1 beats 2 by far
    model = Model("any", Kernel("rbf", 1.0), X[:3], np.zeros((2, 3)), cycle)
    model = model._replace(n_support=np.ones(3, np.intp), label_order=np.array(order))
    predictor = Predictor(model, 8, CONTEXT)
    assert predictor.labels(X[:1], CONTEXT) == order[0]
    assert predictor.labels(X[:1], CONTEXT, break_ties=True) == 1

"""Prediction from a plain w, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._model._linear import linear_outputs, searched_outputs
from svmfast._model._plain_weights import plain_decision


@pytest.mark.parametrize("n_outputs", [1, 3, 9, 17, 50])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (250, 500), (2100, 9)])
def test_outputs_are_right_and_have_the_same_bits_in_any_batch(instruction_set, shape, n_outputs):
    random = np.random.default_rng(0)
    X = random.normal(size=shape).astype(np.float32)
    coef = random.normal(size=(n_outputs, shape[1]))
    intercept = random.normal(size=n_outputs)
    outputs, sound = linear_outputs(X, coef, intercept, 2)
    assert sound
    assert_allclose(outputs, X @ coef.T + intercept, atol=1e-11)
    for same in X.astype(float), X.astype(">f8"), np.asfortranarray(X), sp.csr_array(X), X[:1]:
        assert_array_equal(linear_outputs(same, coef, intercept, 1)[0], outputs[: same.shape[0]])
    in_columns = np.asfortranarray(X, float)
    assert_array_equal(linear_outputs(in_columns, coef, intercept, 2)[0], outputs)
    X[-1, 0] = np.inf
    assert not linear_outputs(np.asfortranarray(X), coef, intercept, 2)[1]
    assert not linear_outputs(X, coef, intercept, 2)[1]
    assert not linear_outputs(X.astype(np.float16), coef, intercept, 2)[1]


@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_sparse_weights_on_few_rows_and_on_many(density, container):
    coef = sp.random(7, 60, density, "csr", random_state=0)
    X = container(sp.random(3000, 60, 0.2, random_state=1).toarray())
    intercept = np.arange(7.0)
    expected = X @ coef.toarray().T + intercept
    assert_allclose(searched_outputs(X, coef) + intercept, expected, atol=1e-12)
    for n_rows in 1, 3000:
        outputs = plain_decision(X[:n_rows], coef, intercept, 1)
        assert_allclose(outputs, expected[:n_rows], atol=1e-12)


def test_sparse_weights_need_not_be_sorted_and_rows_are_checked():
    coef = sp.csr_array(([1.0, 2.0, 4.0], np.int32([2, 0, 2]), np.int32([0, 3])), (1, 3))
    X = sp.csr_array([[1.0, 1.0, 10.0]])
    assert plain_decision(X, coef, np.zeros(1), 1) == 52
    coef.sum_duplicates()
    X.data[1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        plain_decision(X, coef, np.zeros(1), 1)
    X.data[1] = 1
    X.indices[1] = 3
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        plain_decision(X, coef, np.zeros(1), 1)

"""Prediction from a plain w, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._model._linear import linear_outputs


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

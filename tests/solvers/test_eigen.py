"""The least eigenpair against LAPACK's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmfast._solvers._eigen import least_eigenpair


@pytest.mark.parametrize("n", [1, 2, 3, 64, 65, 66, 200])
@pytest.mark.parametrize("rank", [0, 2, 300])
def test_least_eigenpair(n, rank):
    factor = np.random.default_rng(0).normal(size=(n, rank))
    matrix = (factor * (-1) ** np.arange(rank)) @ factor.T
    value, vector = least_eigenpair(matrix)
    assert_allclose([value, vector @ vector], [np.linalg.eigvalsh(matrix)[0], 1], atol=1e-10)
    assert_allclose(matrix @ vector, value * vector, atol=1e-10)

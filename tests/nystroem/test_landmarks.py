"""The choice of Nystroem's landmarks, and the factor of their kernel matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmfast._kernel._kernels import Kernel
from svmfast._nystroem._landmarks import Quotas, choose_landmarks
from svmfast._parallel._context import Context


@pytest.mark.parametrize(("n_columns", "gamma"), [(1, 30.0), (2, 3.0), (10, 0.1)])
def test_the_factor_is_exact_to_rounding(n_columns, gamma):
    """With few columns K is nearly singular, and any more error would show in the duality gap."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1200, n_columns))
    no_quotas = Quotas(np.zeros(1200, int), 0, np.zeros(1200, bool))
    rows, factor = choose_landmarks(Kernel("rbf", gamma), X, 300, no_quotas, random, Context(1))
    K = np.exp(-gamma * np.square(rows[:, None] - rows).sum(axis=2))
    assert_allclose(factor.T @ factor, K, rtol=0, atol=1e-12)

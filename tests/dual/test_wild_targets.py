"""Regression targets far from the others, or from 0."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from support import assert_optimal, recipe

from svmfast import SVR, NuSVR


@pytest.mark.parametrize("cls", [SVR, NuSVR])
@pytest.mark.parametrize(("n_rows", "kernel"), [(200, "rbf"), (200, "linear"), (1200, "rbf")])
@pytest.mark.parametrize("wild", [[1e10], [1e14], [-9.9e36, -9.9e36], [1.7e308, -1.7e308, 1e20]])
def test_how_far_out_a_target_lies_does_not_matter(cls, n_rows, kernel, wild):
    X, t = recipe(n_rows)
    huge, large = t.copy(), t.copy()
    huge[: len(wild)], large[: len(wild)] = wild, np.sign(wild) * 1e3
    model = cls(kernel=kernel).fit(X, huge)
    assert_optimal(model, X, large)
    assert_allclose(model.predict(X), cls(kernel=kernel).fit(X, large).predict(X), atol=0.01)


def test_targets_too_coarse_for_tol_are_warned_of():
    """The rows with nearly all the weight lie where float64 has steps of 16."""
    X, t = recipe()
    far = np.arange(len(t)) < 60
    with pytest.warns(ConvergenceWarning, match="float64"):
        SVR().fit(X, t + 1e17 * far, np.where(far, 1, 1e-3))

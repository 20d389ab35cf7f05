"""The forms of a Model that have no support vectors, against a few lines of NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from support import draw

from svmfast._kernel._kernels import Kernel
from svmfast._model._expansion import Expansion
from svmfast._model._model import Model

pytestmark = pytest.mark.parametrize("n_outputs", [1, 3])
X = draw(50, 8, 1, 0)


def test_a_plain_w(n_outputs):
    w, b = draw(n_outputs, 8, 1, 1), np.arange(n_outputs, dtype=float)
    model = Model("any", Kernel("linear"), None, w, b)
    assert_allclose(Expansion(model, 8, 1).exact(X, 1).T, X @ w.T + b)


def test_landmarks(n_outputs):
    landmarks, coef, b = draw(20, 8, 1, 1), draw(n_outputs, 20, 1, 2), np.ones(n_outputs)
    model = Model("any", Kernel("rbf", 0.5), landmarks, coef, b)
    expected = rbf_kernel(X, landmarks, 0.5) @ coef.T + b
    assert_allclose(Expansion(model, 8, 1).exact(X, 1).T, expected)

"""Passes over the rows against a few lines of NumPy."""

import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from support import draw

from svmfast._data import _copies
from svmfast._data._samples import to_samples


@pytest.mark.parametrize("density", [1, 0.1])
def test_row_passes(density):
    X = draw(300, 37, density, 0)
    X[200:] = X[:100]
    samples = to_samples(X, 2)
    assert (samples.columns is None) == (density == 1)
    assert_array_equal(sp.csr_array(samples.table()).toarray(), X)
    assert_allclose(samples.sizes(2).variance, X.var(), rtol=1e-13)
    assert_allclose(samples.squared_norms(2), (X**2).sum(axis=1), rtol=1e-13)
    first = (X[:, None] == X).all(axis=2).argmax(axis=1)
    assert_array_equal(_copies.first_copies(samples, 2), first)

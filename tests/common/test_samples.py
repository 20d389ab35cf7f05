"""The canonical form of X."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from svmfast._common import _samples


@pytest.mark.parametrize("n_entries", [0, 1, 900])
def test_wide_columns_are_renumbered_in_pieces(n_entries, monkeypatch):
    monkeypatch.setattr(_samples, "NUMBERS", 400)
    random = np.random.default_rng(0)

    def draw(count):
        places = random.integers(50, size=count), random.integers(600, size=count) << 30
        return sp.csr_array((np.ones(count), places), (50, 2**40))

    X, new = draw(n_entries), draw(500)
    samples, used = _samples.to_samples(X, 1), np.unique(X.indices)
    assert_array_equal(samples.used, used)
    for table, result in (X, samples), (new, _samples.to_samples(new, 1, samples)):
        below = (used < table.indices[:, None]).sum(axis=1)
        assert_array_equal(result.columns, 2 * below + np.isin(table.indices, used))

"""The canonical form of X."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support import assert_same_bits

from svmfast import SVC
from svmfast._data import _check, _samples, _table


@pytest.mark.parametrize("n_entries", [0, 1, 900])
def test_wide_columns_are_renumbered_in_pieces(n_entries, monkeypatch):
    monkeypatch.setattr(_samples, "NUMBERS", 400)
    random = np.random.default_rng(0)

    def draw(count):
        places = random.integers(50, size=count), random.integers(600, size=count) << 30
        return sp.csr_array((np.ones(count), places), (50, 2**40))

    X = draw(n_entries)
    new = draw(500)
    samples = _samples.to_samples(X, 1)
    used = np.unique(X.indices)
    assert_array_equal(samples.used, used)
    for table, result in (X, samples), (new, _samples.to_samples(new, 1, samples)):
        below = (used < table.indices[:, None]).sum(axis=1)
        assert_array_equal(result.columns, 2 * below + np.isin(table.indices, used))


@pytest.mark.parametrize("form", [np.float32, np.uint8, np.asfortranarray, pd.DataFrame, np.array])
def test_large_input_is_converted_in_pieces(form, monkeypatch):
    X = np.random.default_rng(0).integers(9, size=(50, 4)).astype(float)
    y = np.array(["b", "a"], object)[np.arange(50) // 25]
    expected = SVC().fit(X, y)
    monkeypatch.setattr(_table, "NUMBERS", 30)
    monkeypatch.setattr(_check, "_CHECKED_AT_ONCE", 30)
    model = SVC().fit(form(X), y)
    assert_same_bits(model, expected)
    assert_array_equal(model.predict(form(X)), expected.predict(X))
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.asfortranarray(X), y)

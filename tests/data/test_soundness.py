"""The quick checks let through only what the full ones would."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from svmfast import SVC
from svmfast._data._soundness import all_finite, is_canonical


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 32_768, 99_999])
def test_all_finite(bad, place):
    values = np.resize([0.0, -0.0, 5e-324, 1.79e308, -1.79e308], 100_000)
    assert all_finite(values, 2)
    values[place] = bad
    assert not all_finite(values, 2)


@given(st.integers(0, 2), st.integers(0, 5), st.integers(-2, 7), st.sampled_from(["i4", "i8"]))
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
def test_is_canonical(part, place, value, dtype):
    arrays = np.ones(6), np.array([0, 2, 1, 2, 3, 0], dtype), np.array([0, 2, 2, 5, 5, 6], dtype)
    arrays[part][place] = value
    values, columns, starts = arrays
    rising = starts[0] == 0 and starts[-1] == 6 and (np.diff(starts) >= 0).all()
    rows = np.split(columns, starts[1:-1])
    sound = all((np.diff(row, prepend=-1, append=4) > 0).all() for row in rows)
    assert is_canonical(*arrays, 5, 4) == bool(rising and sound and values.all())


def test_a_value_that_passed_excuses_no_other():
    X = sp.csr_array(np.eye(4))
    y = [0, 0, 1, 1]
    SVC(degree=1, shrinking=True).fit(X, y)
    for params in {"degree": 1.0}, {"degree": -1}, {"C": np.nan}, {"kernel": "scale"}:
        with pytest.raises(ValueError, match=next(iter(params))):
            SVC(**params).fit(X, y)

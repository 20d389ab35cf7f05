"""The reader of data files, against scikit-learn's."""

import io
import signal
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from svmfast._io import _data_file
from svmfast._io._data_file import read_rows

SPELLINGS = ["{!r}", "{:+g}", "{:.3E}", "{:.0f}", "{:.0f}.", "{:012.4f}"]
ODD_WORDS = ["1", "x", ":", "1:", ":1", "1:2:3", "-1:1", "1.0:1", "1e1:1", "2147483648:1", "0:1"]
ODD_WORDS += ["9" * 30 + ":1", "7:0,5", "7:0x1", "7:1e", "7:1\0", "7:\u0663", "7:1\xa08:1", "qid:1"]

numbers = st.builds(str.format, st.sampled_from(SPELLINGS), st.floats(-1e300, 1e300))
indices = st.integers(0, 9) | st.integers(0, 2**31 - 1)


@st.composite
def rows(draw):
    """A row as a list of words."""
    entries = [f"{index}:{draw(numbers)}" for index in sorted(draw(st.sets(indices, max_size=4)))]
    return [draw(numbers), *draw(st.sampled_from([[], [], ["qid:3"]])), *entries]


def read(lines):
    return read_rows("file", enumerate(lines, 1))


def read_with_sklearn(lines):
    return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)


def assert_same_rows(found, X, y):
    assert found.X.shape == X.shape
    assert found.y.tobytes() == y.tobytes()
    assert found.X.data.tobytes() == X.data.tobytes()
    assert_array_equal(found.X.indices, X.indices)
    assert_array_equal(found.X.indptr, X.indptr)


@pytest.fixture(params=[30, 2**16], scope="module", autouse=True)
def batch_size(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_data_file, "_BATCH_CHARACTERS", request.param)
        yield


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(rows(), min_size=1, max_size=6),
    st.sampled_from([" ", "\t", "   "]),
    st.sampled_from([":", ": ", " :\t"]),
    st.sampled_from(["", " ", " # 1:x"]),
)
def test_rows_have_the_bits_that_scikit_learn_reads(words, blank, colon, end):
    untidy = []
    for row in words:
        untidy += ["# note", "", blank.join(row).replace(":", colon) + end]
    found = read(untidy)
    assert_same_rows(found, *read_with_sklearn([" ".join(row) for row in words]))
    assert_array_equal(found.line_numbers, 3 * np.arange(1, len(words) + 1))


@pytest.mark.parametrize("word", ODD_WORDS)
@pytest.mark.parametrize("row", ["{} 8:1", "1 {}", "1 {} 9:1", "1 0:1 {}"])
def test_a_row_is_refused_by_line_if_scikit_learn_refuses_it(row, word):
    lines = ["1 1:1 2:2"] * 5 + [row.format(word), "2 3:1", "1"]
    try:
        expected = read_with_sklearn(lines)
    except (ValueError, OverflowError):
        with pytest.raises(ValueError, match=r"^file, line 6: "):
            read([*lines, "a later fault"])
    else:
        assert_same_rows(read(lines), *expected)


def test_memory_follows_the_entries():
    row = "1 " + " ".join(f"{index}:0.123456789" for index in range(500))
    n_rows = 300
    tracemalloc.start()
    try:
        assert read([row] * n_rows).X.nnz == 500 * n_rows
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * 12 * 500 * n_rows  # an entry is a float64 and an int32


def test_ctrl_c_is_not_taken_for_a_fault_of_the_file():
    def lines():
        yield "1 1:1"
        signal.raise_signal(signal.SIGINT)
        yield "1 1:1"

    with pytest.raises(KeyboardInterrupt):
        read(lines())

"""The one check of X, in the core and through an estimator."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_array_equal
from sklearn.utils import assert_all_finite

from svmfast import SVC
from svmfast._data import _check
from svmfast._data._check import as_samples, require_finite
from svmfast._data._gram_check import asymmetry
from svmfast._data._table import as_float_rows
from svmfast._estimators._validation import check_X

X = np.random.default_rng(0).integers(3, size=(12, 5)).astype(float)
ARRAYS = {
    "float64": np.array,
    "float32": np.float32,
    "float16": np.float16,
    "big-endian": lambda A: A.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda A: np.repeat(A, 2, axis=1)[:, ::2],
}
CONTAINERS = {
    **ARRAYS,
    "list": np.ndarray.tolist,
    "objects": lambda A: A.astype(object),
    "frame": pd.DataFrame,
    "CSR": sp.csr_matrix,
    "CSR of float32": lambda A: sp.csr_matrix(np.float32(A)),
    "COO of float32": lambda A: sp.coo_array(np.float32(A)),
}


def through_an_estimator(X, in_place):
    return check_X(SVC(), X, reset=True, in_place=in_place)


both_checks = pytest.mark.parametrize("check", [as_samples, through_an_estimator])


@both_checks
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_becomes_a_table(check, container):
    table = check(CONTAINERS[container](X), in_place=False)
    assert table.dtype == np.float64
    if sp.issparse(table):
        assert isinstance(table, sp.csr_array)
        table = table.toarray()
    assert table.flags.c_contiguous
    assert_array_equal(table, X)


@both_checks
@pytest.mark.parametrize("form", ARRAYS)
def test_in_place_neither_copies_nor_reads(check, form):
    array = ARRAYS[form](np.where(X == 2, np.nan, X))
    assert check(array, in_place=True) is array


@both_checks
def test_a_memory_map_of_integers_stays_in_its_file(check, tmp_path):
    np.save(tmp_path / "X.npy", X.astype(np.uint8))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(check(mapped, in_place=True), mapped)


@pytest.mark.parametrize("form", ARRAYS)
def test_float_rows_keep_float32_only(form):
    rows = as_float_rows(ARRAYS[form](X))
    assert rows.dtype == (np.float32 if form == "float32" else np.float64)
    assert rows.flags.c_contiguous
    assert_array_equal(rows, X)


@pytest.mark.parametrize("form", [*ARRAYS.values(), sp.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("piece", [7, 1000])
def test_what_is_not_finite_is_refused_in_scikit_learns_words(form, value, piece, monkeypatch):
    monkeypatch.setattr(_check, "_CHECKED_AT_ONCE", piece)
    monkeypatch.setattr(_check, "COPIED_NUMBERS", piece)
    require_finite(form(X))
    spoilt = X.copy()
    spoilt[-1, -1] = value
    spoilt = form(spoilt)
    native = spoilt.astype(spoilt.dtype.newbyteorder("="))  # scikit-learn 1.6 checks no other
    with pytest.raises(ValueError, match="contains") as theirs:
        assert_all_finite(native, input_name="X")
    with pytest.raises(ValueError, match="contains") as ours:
        require_finite(spoilt)
    assert str(ours.value).startswith(str(theirs.value))


def test_nan_is_refused_though_scikit_learn_assumes_there_is_none():
    with sklearn.config_context(assume_finite=True), pytest.raises(ValueError, match="NaN"):
        through_an_estimator(np.where(X == 2, np.nan, X), in_place=False)


@both_checks
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (X[0], "Expected 2D"),
        (X[:0], r"0 sample\(s\)"),
        (X[:, :0], r"0 feature\(s\)"),
        (X + 1j, "Complex data"),
        (sp.csr_array(X + 1j), "Complex data"),
        (sp.csr_array([[np.inf]]), "infinity"),
        ([["a"]], "could not convert"),
        (np.ma.masked_equal(X, 2), "masked"),
        (np.array([["NaT"]], "m8[s]"), "NaT"),
    ],
)
def test_bad_input_is_named(check, in_place, bad, message):
    with pytest.raises(ValueError, match=message):
        check(bad, in_place=in_place)


def test_untidy_csr_is_tidied_in_a_copy_unless_it_may_stay_unread():
    columns = np.array([2, 0, 2, 1], np.int32)
    untidy = sp.csr_array(([1.0, 2, 3, 0], columns.copy(), np.array([0, 4], np.int32)), (1, 3))
    table = as_samples(untidy, in_place=True)
    assert table.indices.tolist() == [0, 2]
    assert table.data.tolist() == [2, 4]
    assert_array_equal(untidy.indices, columns)
    assert check_X(None, untidy, reset=False, in_place=True, unread_csr=True) is untidy


@pytest.mark.parametrize("n", [1, 100, 101])
def test_asymmetry_is_found_in_a_matrix_of_any_size(n):
    matrix = np.full((n, n), 4.0)
    assert asymmetry(matrix, 1) == 0
    matrix[n - 1, 0] = 3
    assert asymmetry(matrix, 1) == (n > 1) / 4
    matrix[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        asymmetry(matrix, 1)

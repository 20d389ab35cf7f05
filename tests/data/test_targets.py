"""The compiled passes over y, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._data._targets import centred_targets, number_labels

DTYPES = ["i1", "u2", ">i4", "i8", "u8", "f2", "f4", "f8", np.longdouble, "U1", "U7", "O", "?"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_classes", [1, 2, 32, 33, 600])
@pytest.mark.parametrize("least", [0, 5])
def test_labels_are_numbered_as_by_sorting(dtype, n_classes, least):
    drawn = least + np.random.default_rng(0).permutation(4000) % n_classes
    y = (drawn.astype(str) if dtype == "O" else drawn).astype(dtype)[::2]
    expected, places = np.unique(y, return_inverse=True)
    classes, numbers = number_labels(y, len(y))
    assert_array_equal(classes, expected, strict=True)
    assert_array_equal(numbers, places, strict=True)


@pytest.mark.parametrize("dtype", ["i8", "O"])
@pytest.mark.parametrize("most", [0, 3, 32, 40])
def test_too_many_labels_are_declined(dtype, most):
    y = np.arange(most + 1).astype(str).astype(dtype)
    assert number_labels(y, most) is None
    assert len(number_labels(y, most + 1)[0]) == most + 1


def test_zero_has_one_class_whatever_its_sign():
    classes, numbers = number_labels(np.array([1, -0.0, 0.0, -1]), 4)
    assert_array_equal(classes, [-1, 0, 1])
    assert_array_equal(numbers, [2, 1, 1, 0])


def test_targets_are_centred_on_their_median():
    y = np.random.default_rng(0).normal(size=31)
    p, median, distances = centred_targets(y)
    assert median == np.median(y)
    assert_array_equal(p, y - median)
    assert_allclose(distances, np.abs(p).sum())
    assert_allclose(centred_targets(y, y * y)[2], np.abs(p) @ (y * y))

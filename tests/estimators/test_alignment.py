"""Arrays that are read out of a message or a file may lie at any address. x86 reads them all the
same, so it takes `run.py sanitize` to see one that reaches compiled code."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support import recipe, target_for, values_of

from svmfast import SVC, KernelRidge, LinearSVC, LinearSVR, NystroemSVC
from svmfast._data._table import as_table
from svmfast._data._targets import number_labels

X, t = recipe(200, 30, 0.1)


def at_odd_addresses(thing):
    buffers = []
    stream = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(b"." + bytes(each.raw())))[1:] for each in buffers]
    return pickle.loads(stream, buffers=shifted)


def test_tables_are_aligned():
    assert not at_odd_addresses(X).flags.aligned
    assert as_table(at_odd_addresses(X)).flags.aligned
    table = as_table(at_odd_addresses(sp.csr_array(X)))
    assert all(array.flags.aligned for array in (table.data, table.indices, table.indptr))


def test_class_numbers_are_aligned():
    y = np.arange(20, dtype=np.intp) % 3
    _, numbers = number_labels(at_odd_addresses(y), 3)
    assert numbers.flags.aligned
    assert_array_equal(numbers, y)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear"),
        LinearSVC(),
        LinearSVR(),
        KernelRidge(kernel="rbf"),
        NystroemSVC(n_components=20, random_state=0),
    ],
    ids=str,
)
def test_data_and_models_at_odd_addresses(model, container):
    data = container(X), target_for(model, t, 3), 1 + np.abs(t)
    expected = values_of(model.fit(*data), data[0])
    shifted = at_odd_addresses(data)
    assert_array_equal(values_of(at_odd_addresses(model.fit(*shifted)), shifted[0]), expected)


def test_what_dask_sends_is_aligned():
    pytest.importorskip("dask")
    from svmfast._dask._tasks import Box

    assert at_odd_addresses(Box([X])).content[0].flags.aligned

"""The linear kernel's w, against a few lines of NumPy."""

import signal

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import dense
from numpy.testing import assert_allclose, assert_array_equal
from support import draw

from svmfast._kernel._kernels import Kernel
from svmfast._model import _combine, _model
from svmfast._model._model import Model
from svmfast._parallel import _pieces
from svmfast._parallel._context import Context

STORAGES = [(np.asarray, 1), (sp.csr_array, 1), (sp.csr_array, 0.2)]


def linear_model(vectors, n_classes):
    n = vectors.shape[0]
    intercept = np.zeros(n_classes * (n_classes - 1) // 2)
    n_support = np.full(n_classes, n // n_classes)
    coef = draw(n_classes - 1, n, 1, 1)
    return Model("c_svc", Kernel("linear"), vectors, coef, intercept, np.arange(n), n_support)


@pytest.mark.parametrize(("container", "density"), STORAGES)
@pytest.mark.parametrize("n_classes", [2, 6])
def test_pieces_change_no_bit(container, density, n_classes, monkeypatch):
    vectors = draw(60, 700, density, 0)
    model = linear_model(container(vectors), n_classes)
    whole = model.primal_weights(Context(1))
    assert type(whole) is type(model.vectors)
    assert_allclose(dense(whole), model.by_output() @ vectors, atol=1e-12)
    monkeypatch.setattr(_combine, "NUMBERS", 10_000)
    monkeypatch.setattr(_model, "_SPARSE_ENTRIES", 6000)
    assert_array_equal(dense(model.primal_weights(Context(2))), dense(whole))


def test_very_wide_vectors_keep_their_columns():
    narrow = sp.csr_array(draw(12, 30, 0.3, 0))
    columns = narrow.indices.astype(np.int64) * 2**30
    wide = sp.csr_array((narrow.data, columns, narrow.indptr), (12, 2**35))
    w = linear_model(wide, 3).primal_weights(Context(1))
    expected = sp.csr_array(linear_model(narrow.toarray(), 3).primal_weights(Context(1)))
    assert w.shape == (3, 2**35)
    assert_array_equal(w.indptr, expected.indptr)
    assert_array_equal(w.indices, expected.indices.astype(np.int64) * 2**30)
    assert_allclose(w.data, expected.data)


@pytest.mark.parametrize(("container", "density"), STORAGES)
def test_ctrl_c_comes_in_while_w_is_made(container, density, monkeypatch):
    """The signal is sent at the fifth chance for one. Work that is not cut up gives fewer."""
    model = linear_model(container(draw(1000, 2000, density, 0)), 40)
    chances = iter(range(1, 1000))

    def poll():
        if next(chances) == 5:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(_pieces, "let_signals_in", poll)
    with pytest.raises(KeyboardInterrupt) as interrupt:
        model.primal_weights(Context(1))
    assert "weighted_sum" in [entry.name for entry in interrupt.traceback]

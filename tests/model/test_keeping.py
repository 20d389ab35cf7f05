"""An estimator keeps its Predictor until its attributes change, and no longer."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import draw

from svmfast._estimators._prediction import KeepsPredictor, content
from svmfast._kernel._kernels import Kernel
from svmfast._model._model import Model
from svmfast._parallel._context import Context

CONTEXT = Context(1)
X = draw(6, 4, 1, 0)


class Landmarks(KeepsPredictor):
    _read_only = ("vectors_",)

    def fit(self, vectors):
        self.vectors_ = vectors
        self.coef_ = np.ones((1, 6))
        self._made = {}
        return self

    def _stamp(self):
        return content(self.coef_)

    def _make_model(self):
        return Model("any", Kernel("linear"), self.vectors_, self.coef_.copy(), np.zeros(1))


def predict(estimator):
    return estimator._predictor(4, CONTEXT).decision(X, CONTEXT)[:, 0]


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_predictions_follow_the_attributes(container):
    mine = container(X)
    estimator = Landmarks().fit(mine)
    expected = X @ X.sum(axis=0)
    assert_allclose(predict(estimator), expected)
    assert estimator._predictor(4, CONTEXT) is estimator._predictor(4, CONTEXT)
    estimator.coef_ *= 2
    assert_allclose(predict(estimator), 2 * expected)
    with pytest.raises(ValueError, match="read-only"):
        estimator.vectors_ *= 3
    mine *= 3
    estimator.vectors_ = mine
    assert_allclose(predict(estimator), 6 * expected)
    assert_allclose(predict(pickle.loads(pickle.dumps(estimator))), 6 * expected)

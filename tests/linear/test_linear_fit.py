"""The linear fit without an estimator: its report, and shards beside an array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import recipe

from svmfast._linear._fit import fit
from svmfast._linear._problem import Parameters
from svmfast._linear._shards import OneShard, Shard
from svmfast._parallel._context import Context

X, t = recipe()
WEIGHTS = np.arange(len(X)) % 3 / 2


def task(n_classes, C, squared):
    """Its y and its Parameters. Regression has 0 classes."""
    parameters = Parameters(C, squared, tol=1e-10, max_iter=1000, auto_intercept=True)
    if not n_classes:
        return t, parameters
    labels = t.argsort().argsort() * n_classes // len(t)
    return labels, parameters._replace(classes=np.arange(n_classes))


@pytest.mark.parametrize("C", [0.01, 10])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("squared", [False, True])
def test_the_reported_training_error_is_a_bound(C, n_classes, squared):
    y, parameters = task(n_classes, C, squared)
    model, report = fit(X, y, WEIGHTS, parameters, Context(1))
    scores = X @ model.coef.T + model.intercept
    if n_classes == 0:
        errors = np.abs(scores[:, 0] - y)
    elif n_classes == 2:
        errors = (scores[:, 0] > 0) != y
    else:
        errors = scores.argmax(axis=1) != y
    assert 0 < WEIGHTS @ errors <= report.training_error < np.inf


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_shard_gives_the_model_of_its_array(n_classes, offset):
    y, parameters = task(n_classes, 1, squared=True)
    shard = OneShard(Shard(X + offset, y, WEIGHTS, np.flatnonzero(WEIGHTS)), 1)
    expected, expected_report = fit(X + offset, y, WEIGHTS, parameters, Context(1))
    model, report = fit(shard, None, None, parameters, Context(1))
    assert report.gaps.max() <= parameters.tol
    assert report.intercept_scaling == expected_report.intercept_scaling
    assert_allclose(model.coef, expected.coef, atol=1e-4)

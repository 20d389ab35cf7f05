"""The hinge loss on separable rows at a large C, against the hard margin by least squares."""

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from svmfast import LinearSVC
from svmfast._linear import _driver, _solve


def separable(seed, n_classes=2):
    """Wide rows in mixed units."""
    random = np.random.default_rng(seed)
    y = np.arange(90) % n_classes
    X = random.normal(size=(90, 120)) + random.normal(size=(n_classes, 120))[y]
    return X * 10 ** random.uniform(-1, 3, 120), y


def least_penalty(X, signs):
    """The least |w|^2 / 2 with all margins at least 1 (Lawson and Hanson's least distance)."""
    system = np.c_[signs[:, None] * np.c_[X, np.ones(len(X))], np.ones(len(X))].T
    target = np.eye(len(system))[-1]
    residual = system @ nnls(system, target, maxiter=10_000)[0] - target
    return np.square(residual[:-1] / residual[-1]).sum() / 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_c_gives_the_hard_margin(seed, n_classes, weighted):
    X, y = separable(seed, n_classes)
    weights = np.arange(len(y)) % 5 / 2 if weighted else np.ones(len(y))
    model = LinearSVC(loss="hinge", C=1e7, intercept_scaling=1).fit(X, y, weights)
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    labels = model.classes_[-len(model.coef_) :]
    for label, coef, intercept in zip(labels, model.coef_, model.intercept_, strict=True):
        signs = np.where(y == label, 1.0, -1.0)
        shortfalls = 1 - signs * (X @ coef + intercept)
        loss = model.C * weights @ np.maximum(shortfalls - 1e-13, 0)  # C magnifies our rounding too
        objective = (coef @ coef + intercept**2) / 2 + loss
        assert objective == pytest.approx(least_penalty(X, signs), rel=model.tol)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("offset", [0, 1e3])
def test_crammer_and_singer_converge_too(seed, offset):
    X, y = separable(seed, 3)
    X += offset  # this frees the intercepts
    model = LinearSVC(multi_class="crammer_singer", C=1e7)
    scores = np.sort(model.fit(X, y).decision_function(X))
    assert np.max(model.duality_gap_) <= model.tol
    assert (scores[:, -1] - scores[:, -2]).min() == pytest.approx(1, abs=model.tol)


def test_these_rows_need_the_lower_cost(monkeypatch):
    monkeypatch.setattr(_driver, "solve_with_hard_margins", _solve.solve)
    with pytest.warns(ConvergenceWarning):
        LinearSVC(loss="hinge", C=1e7, intercept_scaling=1).fit(*separable(0, 3))


@pytest.mark.parametrize("max_iter", [30, 60, 90])
def test_both_solves_share_max_iter(max_iter, recwarn):
    model = LinearSVC(loss="hinge", C=1e7, max_iter=max_iter).fit(*separable(0, 3))
    assert model.n_iter_ <= max_iter
    assert bool(recwarn) == (np.max(model.duality_gap_) > model.tol)

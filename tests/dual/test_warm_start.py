"""warm_start=True: a shorter way to a solution that meets the same tolerance."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from kkt import kkt_gaps
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from svmfast import SVC, SVR, NuSVC, NuSVR, OneClassSVM, from_sklearn

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def data(estimator, n_rows=450, n_classes=3, seed=0):
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=seed)
    return X, y if estimator in (SVC, NuSVC) else np.sin(X[:, 0]) + y


def steps(model):
    return np.sum(model.n_iter_)


def assert_optimal(model, X, y, weights=None):
    assert kkt_gaps(model, X, y, weights).max() <= model.tol


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_stored_solution_needs_no_more_steps(estimator, n_classes, container):
    X, y = data(estimator, n_classes=n_classes)
    first = estimator(warm_start=True, tol=1e-4).fit(container(X), y)
    again = pickle.loads(pickle.dumps(first)).set_params(tol=1e-3).fit(container(X), y)
    assert steps(again) == 0 < steps(first)
    assert_optimal(again, X, y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_converted_model_starts_warm(estimator):
    X, y = data(estimator)
    model = from_sklearn(getattr(sklearn.svm, estimator.__name__)(tol=1e-5).fit(X, y))
    assert steps(model.set_params(warm_start=True, tol=1e-3).fit(X, y)) == 0
    assert_optimal(model, X, y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_small_change_takes_fewer_steps_than_a_cold_fit(estimator):
    X, y = data(estimator)
    model = estimator(warm_start=True).fit(X, y)
    model.set_params(**{"C": 1.05} if hasattr(model, "C") else {"nu": 0.51}).fit(X, y)
    assert steps(model) < steps(clone(model).fit(X, y))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("seed", range(3))
def test_any_change_of_parameters_weights_or_rows_meets_tol(estimator, seed):
    random, model = np.random.default_rng(seed), estimator(warm_start=True)
    X, y = data(estimator, 200, seed=seed)
    for _ in range(8):
        params = {
            "C": 10 ** random.uniform(-2, 2),
            "nu": random.uniform(0.5, 0.7),
            "epsilon": random.choice([0, 0.1, 5]),
            "gamma": 10 ** random.uniform(-1, 0),
            "kernel": "rbf" if estimator is NuSVC else str(random.choice(["rbf", "linear"])),
        }
        weights = random.choice([0, 0.5, 1, 1], len(y))
        moved = X + random.normal(size=X.shape) * random.choice([0, 0.3])
        model.set_params(**{key: params[key] for key in params if hasattr(model, key)})
        assert_optimal(model.fit(moved, y, weights), moved, y, weights)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_it_resumes_a_fit_that_max_iter_stopped(estimator):
    X, y = data(estimator)
    needed = np.max(estimator().fit(X, y).n_iter_)
    model = estimator(warm_start=True, max_iter=int(needed) // 4)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        statuses = [model.fit(X, y).fit_status_ for _ in range(9)]
    assert (statuses[0], statuses[-1]) == (1, 0)
    assert_optimal(model, X, y)


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[:-1] + 1, y[:-1]),
        lambda X, y: (X[:100], y[:100]),
        lambda X, y: (X[:, 1:], y),
        lambda X, y: (X, y[::-1]),
        lambda X, y: (X, y + 1),
        lambda X, y: (X, y.astype(str)),
        lambda X, y: (X, y > 0),
    ],
)
def test_other_rows_or_other_labels_start_cold(change):
    X, y = data(SVC)
    warm, cold = SVC(warm_start=True).fit(X, y).fit(*change(X, y)), SVC().fit(*change(X, y))
    np.testing.assert_array_equal(warm.n_iter_, cold.n_iter_)
    np.testing.assert_array_equal(warm.dual_coef_, cold.dual_coef_)


def test_it_is_off_by_default():
    X, y = data(SVC)
    assert steps(SVC().fit(X, y).fit(X, y)) == steps(SVC().fit(X, y)) > 0


def test_a_huge_stale_start_leaves_no_rounding_behind():
    X, y = data(SVC, 60, 2)
    X[:, 0] += 20 * y
    model = SVC(kernel="linear", C=np.inf, warm_start=True).fit(X * 1e-7, y)
    assert np.abs(model.dual_coef_).max() > 1e10
    assert_optimal(model.fit(X, y), X, y)


@pytest.mark.parametrize("Cs", [(1, np.inf, 1), (1e-300, 1e300, 1e-3)])
def test_extreme_steps_in_C(Cs):
    X, y = data(SVC, 60)
    model = SVC(gamma=1, warm_start=True)
    for C in Cs:
        assert_optimal(model.set_params(C=C).fit(X, y), X, y)


def test_inseparable_data_is_still_refused():
    X, y = data(SVC, 100, 2)
    model = SVC(kernel="linear", warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="not separable"):
        model.set_params(C=np.inf).fit(X, y)

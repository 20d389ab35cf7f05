"""A fold's values of C, solved in one pass."""

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from support import assert_optimal, recipe

from svmfast import SVC, SVCCV, SVR

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

CS = [0.03, 0.1, 1.0, 7.0, 100.0, 3000.0]


def fits_along(model, X, y, weights=None, Cs=CS):
    return list(map(model._fitter_along(X, y, weights, Cs), Cs))


@pytest.mark.parametrize(
    ("model", "n_rows", "edges"),
    [
        (SVC(), 900, [0]),  # in float32
        (SVC(kernel="linear"), 700, [0]),
        (SVC(), 900, [-2, -1.7, 0.3]),  # stored pairs beside computed ones
        (SVC(probability=True, random_state=0), 200, [-0.5, 0.5]),
        (SVC(cache_size=0.01), 200, [0]),  # three Cs at a time
        (SVR(), 200, None),
        (SVR(gamma=0.02), 600, None),
    ],
)
@pytest.mark.filterwarnings("ignore:For .* pairs of classes")
def test_every_fit_has_the_gap_that_it_reports(model, n_rows, edges):
    X, t = recipe(n_rows)
    y = np.digitize(t, edges) if edges else t
    weights = np.arange(n_rows) % 4 / 3
    for C, fitted in zip(CS, fits_along(model, X, y, weights), strict=True):
        assert fitted.C == C
        assert_optimal(fitted, X, y, weights, rounding=1e-6)


def test_a_stored_matrix_is_computed_once():
    X, t = recipe(500)
    y = np.digitize(t, [-3, -2, 2]) * (abs(t) > 2) + np.arange(500) % 2 * 4
    once = SVC().fit(X, y)._counts["entries"]
    assert fits_along(SVC(), X, y)[-1]._counts["entries"] == once


def test_a_small_support_goes_on_in_working_sets():
    X, _ = recipe(500)
    y = X[:, 0] > 1
    fits = fits_along(SVC(gamma=0.05), X, y)
    assert len(fits[-2].support_) < 50
    for fitted in fits:
        assert_optimal(fitted, X, y)


def test_a_path_gives_the_cold_fits_far_from_the_origin_and_for_an_indefinite_kernel():
    X, t = recipe(100)
    for model, offset in (SVC(kernel="linear"), 1e6), (SVC(kernel="sigmoid"), 0):
        for fitted in fits_along(model, X + offset, t > 0, Cs=[0.1, 1.0]):
            cold = SVC(**fitted.get_params()).fit(X + offset, t > 0)
            np.testing.assert_allclose(
                fitted.decision_function(X + offset), cold.decision_function(X + offset), atol=0.02
            )


def test_an_error_meets_only_its_own_C():
    X, t = recipe(60)
    with pytest.warns(FitFailedWarning, match="separable"):
        search = SVCCV(kernel="linear", Cs=[1, 1, np.inf], cv=2).fit(X, t > 0)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, False, True]


def test_the_fits_of_a_path_divide_its_time():
    X, t = recipe(100)
    search = SVCCV(kernel="linear", Cs=[1], gammas=[1, 2], cv=2).fit(X, t > 0)
    first, second = search.cv_results_["mean_fit_time"]
    assert first == second > 0

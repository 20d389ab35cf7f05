"""The kernel SVMs' defaults: weights, units, NuSVC's margin, and the warning of a useless fit."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import dense
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from support import ESTIMATORS, LARGE, SMALL, assert_optimal, recipe, target_for, values_of

from svmfast import SVC, SVR, NuSVC, NuSVR

RAISED = "the smallest nu that has one"
USELESS = "no better than a constant"


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "chi2"])
@pytest.mark.parametrize("table", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("junk", [-9999, 1e200])
def test_rows_of_weight_0_change_no_bit(cls, kernel, table, junk):
    X, t = recipe()
    model = cls(kernel=kernel, **({"nu": 0.8} if cls is NuSVC else {}))
    if is_classifier(model):
        model.set_params(class_weight="balanced", probability=True, random_state=0)
    X, kept = X + 5, np.arange(SMALL) % 9 > 0
    y = target_for(model, np.where(kept, t, junk))
    masked = clone(model).fit(table(np.where(kept[:, None], X, junk)), y, kept)
    plain = model.fit(table(X[kept]), None if y is None else y[kept])
    assert_array_equal(masked.support_, np.flatnonzero(kept)[plain.support_])
    assert_array_equal(values_of(masked, X), values_of(plain, X))
    assert np.float64(junk).tobytes() not in pickle.dumps(masked)


def test_a_class_without_weight_does_not_count_in_balanced():
    X, y = load_iris(return_X_y=True)
    masked = SVC(class_weight="balanced").fit(X[20:], y[20:], y[20:] < 2)
    plain = SVC(class_weight="balanced").fit(X[20:100], y[20:100])
    assert_array_equal(masked.class_weight_, [*plain.class_weight_, 0])


def test_a_warm_start_finds_its_rows_among_those_of_weight_0():
    X, t = recipe(LARGE)
    weights = 1.0 * (np.arange(LARGE) % 3 > 0)
    model = SVC(warm_start=True).fit(X, t > 0, weights)
    cold_steps = model.n_iter_[0]
    for rows in X, X * (1 + 1e-9):  # found by their values, then by their places
        assert_optimal(model.fit(rows, t > 0, weights), rows, t > 0, weights)
        assert model.n_iter_[0] < cold_steps / 10


@pytest.mark.parametrize("form", [np.array, lambda X: list(np.array(X))])
def test_a_callable_kernel_keeps_its_own_rows_and_none_of_weight_0(form):
    X, t = recipe()
    rows, kept = form(X), np.arange(SMALL) < 150
    model = SVC(kernel=rbf_kernel).fit(rows, t > 0, kept)
    before = model.decision_function(X)
    for row in rows:
        row *= 2
    assert_array_equal(model.decision_function(X), before)
    plain = SVC(kernel=rbf_kernel).fit(X[kept], t[kept] > 0)
    assert_allclose(before, plain.decision_function(X), atol=1e-9)
    stored = pickle.dumps(model)
    assert [row.tobytes() in stored for row in X] == kept.tolist()


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.15)], ids=str)
@pytest.mark.parametrize("unit", [1, 1e-3])
@pytest.mark.filterwarnings("ignore:At nu=")
def test_probabilities_follow_sample_weights(model, unit):
    X, y = make_classification(800, n_features=5, class_sep=0.5, random_state=0)
    weights = np.where(y == 1, 1.0, 9.0) * unit
    model = clone(model).set_params(probability=True, random_state=0)
    model.set_params(**({"C": 1 / unit} if isinstance(model, SVC) else {}))
    mean = np.average(model.fit(X, y, weights).predict_proba(X)[:, 1], weights=weights)
    assert abs(mean - np.average(y, weights=weights)) < 0.03


def test_probabilities_do_not_follow_class_weights():
    X, y = make_classification(800, n_features=5, class_sep=0.5, random_state=0)
    model = SVC(class_weight={0: 9}, probability=True, random_state=0).fit(X, y)
    assert abs(model.predict_proba(X)[:, 1].mean() - y.mean()) < 0.05


@pytest.mark.parametrize("n_classes", [2, 3])
def test_nu_svc_applies_class_weight(n_classes):
    X, t = recipe()
    y = target_for(NuSVC(), t, n_classes)
    model = NuSVC(nu=0.6, class_weight={0: 2}).fit(X, y)
    assert_optimal(model, X, y)
    assert_array_equal(model.dual_coef_, NuSVC(nu=0.6).fit(X, y, 1 + (y == 0)).dual_coef_)


@pytest.mark.parametrize("cls", [SVR, NuSVR])
@pytest.mark.parametrize("n_rows", [SMALL, 1500])
@pytest.mark.parametrize("unit", [1e-3, 1e-6, 1e-30])
def test_a_regression_is_as_accurate_in_any_unit(cls, n_rows, unit):
    X, t = recipe(n_rows)
    scaled = cls(C=unit, **({"epsilon": 0.1 * unit} if cls is SVR else {})).fit(X, unit * t)
    assert_allclose(scaled.predict(X) / unit, cls().fit(X, t).predict(X), atol=0.02)


def test_targets_that_differ_by_rounding_alone_converge():
    X, t = recipe()
    assert_allclose(NuSVR(C=2).fit(X, (0.3 + t) - t).predict(X), 0.3)


def noisy(n_classes=2, weights=None):
    X, y = make_classification(
        2400,
        n_features=2,
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        weights=weights,
        flip_y=0.6,
        random_state=1,
    )
    return X[:400], y[:400], X[400:], y[400:]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("n_classes", "shares"), [(2, None), (2, [0.85]), (3, None)])
def test_nu_svc_without_a_margin_takes_the_smallest_nu_that_has_one(kernel, n_classes, shares):
    X, y, X_test, y_test = noisy(n_classes, shares)
    with pytest.warns(UserWarning, match=RAISED):
        model = NuSVC(nu=0.3, kernel=kernel, probability=True, random_state=0).fit(X, y)
    assert (model.nu, model.nu_ > 0.5) == (0.3, True)
    assert_optimal(model, X, y)
    svc = SVC(kernel=kernel, C=512, probability=True, random_state=0).fit(X, y)  # of that margin
    assert model.score(X_test, y_test) > svc.score(X_test, y_test) - 0.02
    ours, theirs = (log_loss(y_test, each.predict_proba(X_test)) for each in (model, svc))
    assert ours < 1.02 * theirs

    assert NuSVC(nu=model.nu_, kernel=kernel).fit(X, y).nu_ == model.nu_
    with pytest.warns(UserWarning, match=RAISED):
        assert NuSVC(nu=model.nu_ - 0.03, kernel=kernel).fit(X, y).nu_ == pytest.approx(
            model.nu_, abs=1e-3
        )


@pytest.mark.parametrize("unit", [1e-2, 1e-5])
def test_a_margin_that_is_thin_only_in_the_unit_of_x_keeps_its_nu(unit):
    X, t = recipe()
    model = NuSVC(kernel="linear", nu=0.7).fit(unit * X, t > 0)
    expected = NuSVC(kernel="linear", nu=0.7, tol=1e-8).fit(X, t > 0).decision_function(X)
    assert model.nu_ == 0.7
    assert_allclose(model.decision_function(unit * X), expected, atol=0.05)


X, t = recipe()
NOISE = np.random.default_rng(1).normal(size=SMALL)
WIDE = np.c_[X, 1e4 * NOISE]


@pytest.mark.parametrize(
    ("model", "table", "y", "cause"),
    [
        (SVR(), X, t / 1000, "within epsilon=0.1"),
        (SVR(), sp.csr_array(X), 3e5 + 5e4 * t, "C=1 is too small"),
        (NuSVR(), X, 5e4 * t, "C=1 is too small"),
        (SVR(kernel="precomputed"), rbf_kernel(X), t / 1000, "within epsilon"),
        (SVC(kernel=rbf_kernel), X, np.arange(SMALL) % 16 == 0, "class_weight"),
        (SVC(kernel="linear"), 1e-5 * X, t > 0.3, "values are too small"),
        (SVC(), WIDE, t > 1, "widest columns"),
        (SVC(), X, np.where(np.arange(SMALL) % 16, "common", "rare"), "94% of the rows"),
        (SVC(kernel="sigmoid"), *load_iris(return_X_y=True), "sigmoid kernel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_default_fit_names_its_cause(model, table, y, cause):
    with pytest.warns(UserWarning, match=f"{USELESS}.*{cause}") as seen:
        model = clone(model).fit(table, y)
    assert [warning.filename for warning in seen] == [__file__]
    assert dense(model.dual_coef_).flags.writeable


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVR(), t),
        (SVR(), np.zeros(SMALL)),
        (SVR(), np.where(t > 1, 5 * t, 0)),
        (SVR(epsilon=0.2), t / 1000),
        (SVR(C=2), 5e4 * t),
        (SVC(), np.digitize(t + NOISE, np.linspace(-2, 2, 12))),
        (SVC(class_weight="balanced"), np.arange(SMALL) % 16 == 0),
    ],
    ids=lambda value: str(value) if hasattr(value, "fit") else "",
)
def test_a_useful_or_tuned_fit_does_not_warn(model, y):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        clone(model).fit(X, y)
    assert not seen

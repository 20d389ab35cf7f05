"""`diagnose` on linear and Nystroem models, against the judges in benchmarks/."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from nystroem_judge import NystroemJudge
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import hinge_loss
from support import recipe, target_for

from svmfast import SVC, LinearSVC, LinearSVR, NystroemSVC, NystroemSVR, diagnose

X, T = recipe(120)
Y = T > 0
THREE = target_for(SVC(), T, 3)
WEIGHTS = np.arange(120) % 3 * 0.5


def reports_of(model, X, y, weights=None):
    report = diagnose(model, X, y, weights)
    return list(report.values()) if isinstance(report, dict) else [report]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LinearSVC(), X),
        (LinearSVC(), X + 100),  # a free intercept
        (LinearSVC(loss="hinge", class_weight={0: 3}, intercept_scaling=2), sp.csr_array(X)),
        (LinearSVC(penalty="l1", C=0.1, class_weight={1: 2}), X),
        (LinearSVC(multi_class="crammer_singer", class_weight={1: 2}), X),
        (LinearSVC(fit_intercept=False), X),
        (LinearSVR(epsilon=0.3), X),
        (LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3), X + 100),
    ],
)
def test_the_objectives_enclose_the_optimum(model, data, n_classes):
    y = target_for(model, T, n_classes)
    reports = reports_of(model.fit(data, y, WEIGHTS), data, y, WEIGHTS)
    judge = Judge(model, data, y, WEIGHTS)
    optimum = judge.primal(clone(model).set_params(tol=1e-9).fit(data, y, WEIGHTS))
    assert_allclose([report.primal_objective for report in reports], judge.primal(model))
    for report, least in zip(reports, optimum, strict=True):
        assert report.dual_objective <= least * (1 + 1e-12)
        assert 0 <= report.duality_gap <= 1.1 * model.tol * report.primal_objective
        assert_array_equal(report.kkt_set == "dropped", WEIGHTS == 0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        NystroemSVC(),
        NystroemSVC(kernel="poly", loss="hinge", class_weight={0: 2}),
        NystroemSVC(kernel="sigmoid"),
        NystroemSVR(epsilon=0.2),
    ],
)
def test_nystroems_objective(model, n_classes):
    y = target_for(model, T, n_classes)
    model.set_params(n_components=15, random_state=0).fit(X, y, WEIGHTS)
    reports = reports_of(model, X, y, WEIGHTS)
    expected, _ = NystroemJudge(model, X, y, WEIGHTS).primal_and_gap()
    assert_allclose([report.primal_objective for report in reports], expected, 1e-6)
    closer = clone(model).set_params(tol=1e-8).fit(X, y, WEIGHTS)
    optimum, _ = NystroemJudge(closer, X, y, WEIGHTS).primal_and_gap()
    bounds = np.array([report.dual_objective for report in reports])
    assert (bounds <= optimum * (1 + 1e-9)).all()
    assert_allclose(bounds, optimum, 1.1e-5)


def test_landmarks_whose_kernel_matrix_is_singular_to_rounding():
    model = NystroemSVC(kernel="poly", n_components=15, random_state=0).fit(X, Y)
    expected = diagnose(model, X, Y)
    model.components_ = np.tile(model.components_, (4, 1))
    model.dual_coef_ = np.tile(model.dual_coef_, 4) / 4
    report = diagnose(model, X, Y)
    assert report.primal_objective == pytest.approx(expected.primal_objective)
    assert report.dual_objective == pytest.approx(expected.dual_objective, 1e-3)


def test_margins_and_multipliers():
    model = LinearSVC(tol=1e-12).fit(X, Y)
    report = diagnose(model, X, Y)
    signs = 2 * Y - 1
    values = model.decision_function(X)
    assert_allclose(report.geometric_margins, signs * values / np.linalg.norm(model.coef_))
    assert report.hinge_loss == pytest.approx(hinge_loss(Y, values))
    assert_allclose((signs * report.alpha) @ X, model.coef_[0], atol=1e-4)
    assert_array_equal(report.kkt_set, np.where(signs * values < 1, "slack", "outside"))
    assert "with slack" in str(report)
    assert "KKT" not in str(report)


def test_the_sets_of_the_hinge_loss_are_those_of_the_dual():
    exact = diagnose(SVC(kernel="linear", tol=1e-9).fit(X, Y), X, Y)
    model = LinearSVC(loss="hinge", intercept_scaling=100, tol=1e-9).fit(X, Y)
    report = diagnose(model, X, Y)
    is_clear = (exact.kkt_set == "on") | (np.abs(exact.functional_margins - 1) > 0.02)
    assert_array_equal(report.kkt_set[is_clear], exact.kkt_set[is_clear])
    assert report.alpha is None


def test_many_classes():
    labels = np.array(list("abc"))[THREE]
    report = diagnose(LinearSVC().fit(X, labels), X, labels)
    assert list(report) == list("abc")
    assert len(str(report).splitlines()) == 5
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    joint = LinearSVC(multi_class="crammer_singer").fit(X, labels)
    expected = hinge_loss(labels, joint.decision_function(X))
    assert diagnose(joint, X, labels).hinge_loss == pytest.approx(expected)
    weights = labels != "b"
    two = diagnose(LinearSVC().fit(X, labels, weights), X, labels, weights)
    alone = diagnose(LinearSVC().fit(X[weights], labels[weights]), X[weights], labels[weights])
    assert two.classes == ("a", "c")
    assert two.primal_objective == pytest.approx(alone.primal_objective)


@pytest.mark.parametrize("library", [sklearn.svm.LinearSVC, LinearSVC])
def test_an_early_stop_shows(library):
    with pytest.warns(ConvergenceWarning):
        early = library(loss="hinge", C=10, max_iter=1, random_state=0).fit(X, Y)
    report = diagnose(early, X, Y)
    optimum = diagnose(LinearSVC(loss="hinge", C=10).fit(X, Y), X, Y).primal_objective
    assert report.dual_objective <= optimum < report.primal_objective
    assert "above tol" in str(report)


def test_a_good_fit_of_scikit_learns_has_no_note_but_on_scale():
    assert not diagnose(sklearn.svm.LinearSVC().fit(X, Y), X, Y).notes
    wide = X * [1, 1, 1000, 1]
    assert "badly scaled" in str(diagnose(LinearSVC().fit(wide, Y), wide, Y))


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR(), NystroemSVC(), NystroemSVR()])
def test_another_problem_shows(model):
    y = target_for(model, T)
    assert not diagnose(model.fit(X[:60], y[:60]), X[:60], y[:60]).notes
    for arguments in (X[60:], y[60:]), (X[:100], y[:100]), (X[:60], y[:60], 1 + Y[:60]):
        assert "other rows" in str(diagnose(model, *arguments))

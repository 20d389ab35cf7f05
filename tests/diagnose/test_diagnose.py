"""diagnose, against hand calculation, plain NumPy and the independent KKT judge."""

import math
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from kkt import kkt_gaps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hinge_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmfast
from svmfast import SVC, SVR, diagnose

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4))
T = X[:, 0] + 0.7 * X[:, 1] * X[:, 2] + 0.4 * RANDOM.normal(size=200)
Y = (T > 0).astype(int)
THREE = np.array(list("abc"))[np.digitize(T, [-0.5, 0.5])]
WEIGHTS = RANDOM.uniform(0.5, 2, 200) * (np.arange(200) % 7 > 0)
MODELS = [
    ("SVC", Y, {"C": 3, "class_weight": {1: 2}}),
    ("SVC", THREE, {}),
    ("NuSVC", Y, {"nu": 0.7}),
    ("NuSVC", THREE, {"nu": 0.75}),
    ("SVR", T, {"epsilon": 0.3}),
    ("SVR", T, {"epsilon": 0}),
    ("NuSVR", T, {"nu": 0.4, "C": 2}),
    ("NuSVR", T, {"nu": 1}),
    ("OneClassSVM", None, {"nu": 0.3}),
]


def each(report):
    return list(report.values()) if isinstance(report, dict) else [report]


@pytest.mark.parametrize("library", [svmfast, sklearn.svm])
def test_by_hand(library):
    points = [[3, 3], [4, 3], [1, 1]]
    labels = [1, 1, -1]
    model = library.SVC(kernel="linear", C=math.inf).fit(points, labels)
    assert_allclose([*model.coef_[0], *model.intercept_], [0.5, 0.5, -2])
    report = diagnose(model, points, labels)
    assert_allclose(report.functional_margins, [1, 1.5, 1])
    assert_allclose(report.geometric_margins, np.array([1, 1.5, 1]) * math.sqrt(2))
    assert_allclose([report.functional_margin, report.geometric_margin], [1, math.sqrt(2)])
    assert report.margin_width == pytest.approx(math.sqrt(8))
    assert_allclose([report.primal_objective, report.dual_objective], 0.25)
    assert_allclose([report.duality_gap, report.kkt_violation, report.hinge_loss], 0, atol=1e-12)
    assert_allclose(report.alpha, [0.25, 0, 0.25])
    assert report.kkt_set.tolist() == ["on", "outside", "on"]
    assert "margin width                    2.82843" in str(report)


@pytest.mark.parametrize(("name", "y", "params"), MODELS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_gaps_close_as_tol_falls(name, y, params, kernel, weights):
    data = X + 1  # a linear one-class model needs data off the origin
    params = params | {"gamma": 0.25}  # scikit-learn's "scale" counts rows without weight
    for tol in 0.02, 1e-9:
        model = getattr(svmfast, name)(kernel=kernel, tol=tol, **params).fit(data, y, weights)
        reports = each(diagnose(model, data, y, weights))
        violations = [report.kkt_violation for report in reports]
        assert_allclose(violations, kkt_gaps(model, data, y, weights), atol=1e-9)
        for report in reports:
            assert -1e-9 < report.duality_gap < 200 * tol + 1e-9 * abs(report.dual_objective)

    # LIBSVM keeps K in float32, and NuSVC's rescaling magnifies that error in its objective.
    accuracy = 1e-4 if name == "NuSVC" else 1e-6
    reference = getattr(sklearn.svm, name)(kernel=kernel, tol=1e-5, **params).fit(data, y, weights)
    for ours, theirs in zip(reports, each(diagnose(reference, data, y, weights)), strict=True):
        assert theirs.dual_objective == pytest.approx(ours.dual_objective, rel=accuracy)
        assert theirs.primal_objective == pytest.approx(ours.primal_objective, rel=1e-3)


def test_fields_against_numpy():
    model = SVC(C=2, gamma=0.3, tol=1e-8).fit(X, Y, WEIGHTS)
    report = diagnose(model, X, Y, WEIGHTS)
    values = model.decision_function(X)
    coef = model.dual_coef_[0]
    square = coef @ rbf_kernel(model.support_vectors_, gamma=0.3) @ coef
    margins = (2 * Y - 1) * values
    assert_allclose(report.functional_margins, margins)
    assert_allclose(report.slack, np.maximum(1 - margins, 0), atol=1e-12)
    assert report.margin_width == pytest.approx(2 / math.sqrt(square))
    assert report.primal_objective == pytest.approx(square / 2 + 2 * WEIGHTS @ report.slack)
    assert report.hinge_loss == pytest.approx(hinge_loss(Y, values, sample_weight=WEIGHTS))
    assert report.functional_margin == pytest.approx(margins[WEIGHTS > 0].min())
    expected = np.select(
        [WEIGHTS == 0, margins > 1 + 1e-7, margins < 1 - 1e-7],
        ["dropped", "outside", "bound"],
        "on",
    )
    assert_array_equal(report.kkt_set, expected)
    assert report.notes == ()


@pytest.mark.parametrize(("name", "y", "params"), MODELS[1:7:2] + MODELS[-1:])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", rbf_kernel])
@pytest.mark.parametrize("junk", [1e12, 1e200])
def test_dropped_rows_change_no_figure(name, y, params, kernel, junk):
    kept = WEIGHTS > 0
    spoilt = np.where(kept[:, None], X, junk)
    model = getattr(svmfast, name)(kernel=kernel, **params).fit(spoilt, y, WEIGHTS)
    reports = each(diagnose(model, spoilt, y, WEIGHTS))
    for report, clean in zip(reports, each(diagnose(model, X, y, WEIGHTS)), strict=True):
        assert str(report) == str(clean)
        assert math.isfinite(report.duality_gap)
        assert_array_equal(report.slack[kept[report.rows]], clean.slack[kept[report.rows]])


@pytest.mark.parametrize(("kernel", "offset"), [("linear", 1e8), (rbf_kernel, 0)])
def test_dropped_rows_have_their_margins(kernel, offset):
    model = SVC(kernel=kernel).fit(X + offset, Y, WEIGHTS)
    margins = diagnose(model, X + offset, Y, WEIGHTS).functional_margins
    assert_allclose(margins, (2 * Y - 1) * model.decision_function(X + offset), atol=1e-6)


def test_each_pair_is_the_binary_problem_on_its_rows():
    report = diagnose(SVC(gamma=0.3, tol=1e-9).fit(X, THREE), X, THREE)
    assert list(report) == [("a", "b"), ("a", "c"), ("b", "c")]
    for pair, part in report.items():
        rows = np.flatnonzero(np.isin(THREE, pair))
        alone = diagnose(SVC(gamma=0.3, tol=1e-9).fit(X[rows], THREE[rows]), X[rows], THREE[rows])
        assert_array_equal(part.rows, rows)
        assert_allclose(part.functional_margins, alone.functional_margins, atol=1e-7)
        assert repr(pair) in str(report)
    many = np.arange(200) % 20
    assert len(str(diagnose(SVC().fit(X, many), X, many)).splitlines()) < 25


@pytest.mark.parametrize(("name", "y", "params"), MODELS)
def test_later_parameters_change_nothing(name, y, params):
    model = getattr(svmfast, name)(**params).fit(X, y)
    expected = str(diagnose(model, X, y))
    later = {"C": 0.2, "nu": 0.1, "epsilon": 0.9, "class_weight": "balanced", "gamma": 9}
    model.set_params(**{key: later[key] for key in later.keys() & model.get_params().keys()})
    assert str(diagnose(model, X, y)) == expected


@pytest.mark.filterwarnings("ignore:.*class_weight")
@pytest.mark.parametrize(("y", "class_weight"), [(Y, {1: 1.5}), (THREE, "balanced")])
def test_nu_svc_has_the_class_weights_that_its_fit_applied(y, class_weight):
    ours = svmfast.NuSVC(class_weight=class_weight).fit(X, y)
    theirs = sklearn.svm.NuSVC(class_weight=class_weight).fit(X, y)
    for model in ours, ours.to_sklearn(), theirs, svmfast.from_sklearn(theirs):
        assert max(report.kkt_violation for report in each(diagnose(model, X, y))) < 1.1e-3
        with pytest.raises(ValueError, match="not the model's training set"):
            diagnose(model, X + 1, y)


@pytest.mark.parametrize("y", [np.arange(200) % 2, np.arange(200) % 7 // 2])
def test_nu_svc_has_the_nu_that_gave_it_a_margin(y):
    with pytest.warns(UserWarning, match="nu_="):
        model = svmfast.NuSVC(nu=0.2, kernel="linear").fit(X, y)
    for report in each(diagnose(model, X, y)):
        assert report.kkt_violation <= 1e-3


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_small_targets_are_judged_at_their_scale(name):
    params = {"C": 1e-6} | ({"epsilon": 1e-7} if name == "SVR" else {})
    model = getattr(svmfast, name)(**params).fit(X, T * 1e-6)
    assert diagnose(model, X, T * 1e-6).notes == ()
    with pytest.raises(ValueError, match="targets of the support vectors"):
        diagnose(model, X, T[::-1] * 1e-6)
    notes = diagnose(getattr(sklearn.svm, name)(**params).fit(X, T * 1e-6), X, T * 1e-6).notes
    assert "at the targets' scale" in notes[0]
    assert "Lower tol" in notes[1]


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize("library", [svmfast, sklearn.svm])
def test_a_regression_without_support_vectors_gets_advice_that_works(library):
    small = T / 100
    (note,) = diagnose(library.SVR().fit(X, small), X, small).notes
    assert "tube of epsilon=0.1." in note
    epsilon, C = map(float, re.search(r"Try epsilon=(\S+) with C=(\S+),", note).groups())
    assert library.SVR(C=C, epsilon=epsilon).fit(X, small).score(X, small) > 0.8

    scaled = TransformedTargetRegressor(library.SVR(), transformer=StandardScaler()).fit(X, small)
    report = diagnose(scaled, X, small)
    errors = np.abs(small - scaled.predict(X)) / small.std()
    assert_allclose(report.slack, np.maximum(errors - 0.1, 0), atol=1e-9)
    assert report.notes == ()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", rbf_kernel])
@pytest.mark.parametrize("junk", [-9999, 1e12])
@pytest.mark.parametrize("library", [SVC, SVR])
def test_dropped_rows_change_no_number_or_note(library, junk, kernel):
    spoilt = X.copy()
    spoilt[WEIGHTS == 0, 0] = junk
    y = Y if library is SVC else np.where(WEIGHTS > 0, T, junk)
    model = library(kernel=kernel).fit(spoilt, y, WEIGHTS)
    report = diagnose(model, spoilt, y, WEIGHTS)
    kept = WEIGHTS > 0
    alone = library(kernel=kernel).fit(X[kept], y[kept], WEIGHTS[kept])
    expected = diagnose(alone, X[kept], y[kept], WEIGHTS[kept])
    assert report.notes == expected.notes
    assert report.kkt_violation <= 1e-3
    assert report.primal_objective == pytest.approx(expected.primal_objective, rel=1e-3)


def test_a_class_without_weight():
    weights = THREE != "b"
    report = diagnose(SVC().fit(X, THREE, weights), X, THREE, weights)
    assert report["a", "b"].duality_gap == 0
    assert report["a", "c"].kkt_violation <= 1e-3


def test_regression_fields():
    model = svmfast.NuSVR(nu=0.4, tol=1e-8).fit(X, T)
    report = diagnose(model, X, T)
    errors = np.abs(T - model.predict(X))
    assert_allclose(errors[report.kkt_set == "on"], report.epsilon, atol=1e-7)
    assert errors[report.kkt_set == "inside"].max() < report.epsilon
    assert_allclose(report.slack, np.maximum(errors - report.epsilon, 0), atol=1e-12)
    assert (report.margin_width, report.functional_margins) == (None, None)
    assert diagnose(SVR(epsilon=9).fit(X, T), X, T).primal_objective == 0
    hard = diagnose(SVR(C=math.inf, gamma=1, tol=1e-8).fit(X, T), X, T)
    assert abs(hard.duality_gap) < 1e-4


def test_a_hard_margin_has_a_finite_upper_bound():
    rough = diagnose(SVC(C=math.inf, gamma=1, tol=0.1).fit(X, Y), X, Y)
    fine = diagnose(SVC(C=math.inf, gamma=1, tol=1e-9).fit(X, Y), X, Y)
    assert rough.dual_objective < fine.dual_objective < rough.primal_objective < math.inf


@pytest.mark.parametrize("library", [svmfast, sklearn.svm])
def test_every_form_of_input_gives_one_report(library):
    data = X * (X > 0.7)
    expected = diagnose(SVC(gamma=0.25, tol=1e-6).fit(data, Y), data, Y).dual_objective
    for samples, kernel in [
        (sp.csr_matrix(data), "rbf"),
        (pd.DataFrame(data, columns=list("abcd")), "rbf"),
        (rbf_kernel(data), "precomputed"),
        (data.tolist(), rbf_kernel),
    ]:
        model = library.SVC(kernel=kernel, gamma=0.25, tol=1e-6).fit(samples, Y)
        assert diagnose(model, samples, Y).dual_objective == pytest.approx(expected)


def test_pipelines_and_searches():
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 2]}, cv=2)
    report = diagnose(search.fit(X * 50, Y), X * 50, Y)
    assert_allclose(report.functional_margins, (2 * Y - 1) * search.decision_function(X * 50))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_far_from_the_origin(kernel):
    near = diagnose(SVC(kernel=kernel, tol=1e-5).fit(X, Y), X, Y)
    far = diagnose(SVC(kernel=kernel, tol=1e-5).fit(X + 1e8, Y), X + 1e8, Y)
    assert far.kkt_violation < 2e-5
    assert far.margin_width == pytest.approx(near.margin_width, rel=1e-4)


def test_a_model_from_a_libsvm_file_is_refused(tmp_path):
    svmfast.save_libsvm_model(SVC().fit(X, Y), tmp_path / "model", zero_based=False)
    with pytest.raises(ValueError, match="LIBSVM model file"):
        diagnose(svmfast.load_libsvm_model(tmp_path / "model", zero_based=False), X, Y)


def test_a_wrong_solution_shows():
    with pytest.warns(ConvergenceWarning):
        early = SVC(max_iter=5).fit(X, Y)
    shifted = SVC().fit(X, Y)
    unbalanced = SVC().fit(X, Y)
    shifted.intercept_ += 0.5
    unbalanced.dual_coef_[0, 0] /= 2
    for model in early, shifted, unbalanced, sklearn.svm.SVC().fit(X + 1e8, Y):
        report = diagnose(model, X + 1e8 * isinstance(model, sklearn.svm.SVC), Y)
        assert report.kkt_violation > 0.4
        assert "above tol" in str(report)


@pytest.mark.parametrize(
    ("params", "data", "words"),
    [
        ({}, X * [1, 1, 1000, 1], "badly scaled"),
        ({"kernel": "sigmoid"}, X + 1e4, "from the origin"),
        ({"gamma": 100}, X, "Nearly every row"),
        ({"kernel": "sigmoid", "gamma": 2, "coef0": -1, "C": 10}, X, "indefinite"),
    ],
)
def test_notes(params, data, words):
    assert words in " ".join(diagnose(SVC(**params).fit(data, Y), data, Y).notes)


@pytest.mark.parametrize("library", [svmfast, sklearn.svm])
def test_other_data_is_refused(library):
    model = library.SVC().fit(X, Y, 2 + WEIGHTS)
    for data, y, weights, cause in [
        (X[1:], Y[1:], None, "shape"),
        (X[:, 1:], Y, None, "shape"),
        (X[::-1], Y[::-1], None, "support_vectors_"),
        (X + 1e-6, Y, None, "support_vectors_"),
        (X, 1 - Y, None, "labels of the support vectors"),
        (X, Y + 1, None, "y has the labels"),
        (X, Y, None, "sample_weight"),
        (X, Y, 9 * WEIGHTS, "no weight"),
    ]:
        with pytest.raises(ValueError, match=f"not the model's training set.*{cause}"):
            diagnose(model, data, y, weights)
    with pytest.raises(ValueError, match="targets of the support vectors"):
        diagnose(library.SVR().fit(X, T), X, T[::-1])
    with pytest.raises(ValueError, match="requires y"):
        diagnose(model, X)
    with pytest.raises(NotFittedError):
        diagnose(library.SVC(), X, Y)
    with pytest.raises(TypeError, match=r"got LogisticRegression.*plot\.margins"):
        diagnose(LogisticRegression().fit(X, Y), X, Y)

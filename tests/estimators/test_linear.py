"""LinearSVC and LinearSVR: scikit-learn's problems and interface, without its faults."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import draw, recipe, run_python, target_for, values_of

from svmfast import LinearSVC, LinearSVR, from_sklearn

X, t = recipe()
y = (t > 0).astype(int)
y3 = np.digitize(t, [-0.5, 0.5])
KINDS = {
    "squared hinge": (LinearSVC, {}),
    "hinge": (LinearSVC, {"loss": "hinge"}),
    "l1": (LinearSVC, {"penalty": "l1"}),
    "joint": (LinearSVC, {"multi_class": "crammer_singer"}),
    "absolute": (LinearSVR, {}),
    "squared tube": (LinearSVR, {"epsilon": 0.2, "loss": "squared_epsilon_insensitive"}),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*no better than a constant")
far_from_origin = pytest.mark.filterwarnings("ignore:.*penalises its intercept")


@pytest.fixture(params=KINDS)
def make(request):
    cls, params = KINDS[request.param]
    return lambda **more: cls(**params | more)


def sklearn_estimator_of(model, **change):
    theirs = getattr(sklearn.svm, type(model).__name__)()
    params = {name: getattr(model, name) for name in theirs.get_params()}
    if model.intercept_scaling == "auto":
        params["intercept_scaling"] = 1
    return theirs.set_params(**params | change)


def assert_same_bits(a, b):
    for name in "coef_", "intercept_", "duality_gap_", "n_iter_":
        assert_array_equal(getattr(a, name), getattr(b, name), name)


def assert_certified(model, X, y):
    """The judge's own bound, from the kept duals. Their float32 limits it to well-scaled data."""
    judge = Judge(model, X, y)
    assert (judge.dual(model._made["duals"]) >= judge.primal(model) * (1 - 1.1 * model.tol)).all()


@far_from_origin
@parametrize_with_checks([LinearSVC(tol=1e-18), LinearSVR(tol=1e-18)])
def test_estimator_checks(estimator, check):
    """scikit-learn's own classes fail the checks that weights count as repeated rows. These pass
    them, given a tolerance that suits their seven digits."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "params",
    [{"intercept_scaling": 1}, {"fit_intercept": False}, {"intercept_scaling": 0.2, "C": 0.1}],
)
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_the_problem_and_the_attributes_are_scikit_learns(make, n_classes, params):
    ours = make(tol=1e-9, **params)
    weights = np.arange(200) % 4 / 2
    if isinstance(ours, LinearSVC):
        ours.class_weight = {0: 2.5, 1: 0.5}
    data = pd.DataFrame(X + 0.3, columns=list("abcd")), target_for(ours, t, n_classes), weights
    theirs = sklearn_estimator_of(ours.fit(*data), tol=1e-6, max_iter=10**4, random_state=0).fit(
        *data
    )
    assert isinstance(ours, type(theirs))
    added = {"n_threads", "warm_start"} | ({"probability"} if type(ours) is LinearSVC else set())
    assert ours.get_params().keys() - theirs.get_params().keys() == added
    for name, value in vars(theirs).items():
        if name.endswith("_"):
            assert type(getattr(ours, name)) is type(value)
            assert np.shape(getattr(ours, name)) == np.shape(value)
    assert_allclose(values_of(ours, data[0]), values_of(theirs, data[0]), atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_at_a_tight_tolerance_the_order_of_the_rows_does_not_matter(make, seed):
    table = np.repeat([[1.0, 3], [2, 1], [3, 3], [4, 1]], 4, axis=0)
    target = np.repeat([1, 2, 1, 2], 4)
    order = np.random.default_rng(seed).permutation(16)
    models = make(tol=1e-12).fit(table, target), make(tol=1e-12).fit(table[order], target[order])
    assert_allclose(*(values_of(model, table) for model in models), rtol=1e-7)


def test_balanced_classes_count_their_weights():
    weights = 1.0 + y3
    totals = np.bincount(y3, weights)
    by_hand = LinearSVC(class_weight=dict(enumerate(totals.mean() / totals))).fit(X, y3, weights)
    assert_allclose(LinearSVC(class_weight="balanced").fit(X, y3, weights).coef_, by_hand.coef_)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("dual", ["auto", True, False])
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_dual_is_checked_as_scikit_learn_does(penalty, loss, dual):
    def refuses(cls):
        try:
            cls(penalty, loss, dual=dual).fit(X, y)
        except ValueError as error:
            return "Unsupported set of arguments" in str(error)

    assert refuses(LinearSVC) is refuses(sklearn.svm.LinearSVC)


def scrambled(table):
    """Read-only CSR with unsorted columns, each entry in two halves, and a stored zero a row."""
    rows = [np.r_[found[::-1], found, 0] for found in map(np.flatnonzero, table)]
    data = [np.r_[x[row[:-1]] / 2, 0] for x, row in zip(table, rows, strict=True)]
    starts = np.cumsum([0, *map(len, rows)])
    arrays = np.concatenate(data), np.concatenate(rows).astype("i"), starts.astype("i")
    for array in arrays:
        array.flags.writeable = False
    return sp.csr_matrix(arrays, table.shape)


def long_indices(table):
    table = sp.csr_array(table)
    table.indices = table.indices.astype(np.int64)
    table.indptr = table.indptr.astype(np.int64)
    return table


@pytest.mark.parametrize(("n_features", "density"), [(30, 1), (30, 0.1), (3000, 0.002)])
def test_the_container_changes_no_bit(make, n_features, density):
    table = draw(150, n_features, density, 0).astype(np.float32).astype(float)
    target = target_for(make(), table.sum(axis=1), 3)
    expected = make().fit(table, target)
    containers = np.float32, np.asfortranarray, sp.csr_matrix, sp.coo_array, long_indices
    for container in *containers, lambda x: sp.csc_array(np.float32(x)), scrambled:
        assert_same_bits(make().fit(container(table), target), expected)
        values = values_of(expected, container(table))
        atol = 1e-12 if container is scrambled else 0
        assert_allclose(values, values_of(expected, table), rtol=0, atol=atol)


@pytest.mark.parametrize("n_outputs", [1, 3, 8, 13, 24, 33, 70])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_prediction_follows_the_attributes(instruction_set, n_outputs, container):
    random = np.random.default_rng(0)
    model = LinearSVC().fit(X, y)
    model.coef_ = random.normal(size=(n_outputs, 4))
    model.intercept_ = np.zeros(n_outputs)
    model.classes_ = np.arange(max(n_outputs, 2))
    table = container(X[:41])
    for _ in range(2):
        expected = np.squeeze(table @ model.coef_.T + model.intercept_)
        assert_allclose(model.decision_function(table), expected, atol=1e-12)
        model.coef_[0] *= 2
        model.intercept_ += 1
    scores = model.decision_function(table)
    assert_array_equal(
        model.predict(table), scores > 0 if n_outputs == 1 else scores.argmax(axis=1)
    )
    assert_allclose(model.sparsify().decision_function(table), scores, atol=1e-12)
    assert_array_equal(model.densify().decision_function(table), scores)


def test_attributes_of_the_wrong_shape_are_refused():
    model = LinearSVC().fit(X, y3)
    model.coef_ = model.coef_[:, :3]
    with pytest.raises(ValueError, match="coef_ has shape"):
        model.predict(X)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_entries_that_are_not_finite(value, density, container):
    table = draw(200, 30, density, 0)
    model = LinearSVC(penalty="l1", C=1e-3).fit(table, y)
    assert not model.coef_.any()
    table[-1, -1] = value
    for call in lambda x: model.fit(x, y), model.predict, model.sparsify().predict:
        with pytest.raises(ValueError, match=r"Input X contains (NaN|infinity)"):
            call(container(table))


@pytest.mark.parametrize("labels", [y, y3])
@pytest.mark.parametrize(
    ("array", "value"), [("indices", 4), ("indices", -1), ("indptr", 10**6), ("indptr", -5)]
)
def test_damaged_csr_is_refused(labels, array, value):
    model = LinearSVC().fit(X, labels)
    table = sp.csr_array(X)
    getattr(table, array)[50] = value
    for call in lambda x: model.fit(x, labels), model.predict:
        with pytest.raises(ValueError, match=r"ind(ex|ices|ptr)"):
            call(table)


def test_conversion_and_pickles(make):
    ours = make(C=0.5, warm_start=True)
    ours.fit(X, target_for(ours, t, 3))
    theirs = ours.to_sklearn()
    back = from_sklearn(theirs)
    stored = pickle.dumps(ours)
    assert (type(theirs), type(back)) == (type(sklearn_estimator_of(ours)), type(ours))
    assert theirs.get_params() == sklearn_estimator_of(ours).get_params()
    assert np.shape(back.duality_gap_) == np.shape(ours.duality_gap_)
    assert np.isnan(back.duality_gap_).all()
    assert b"svmfast" not in pickle.dumps(theirs)
    assert b"svmfast." not in stored
    assert len(stored) < 1500  # without the duals
    for model in theirs, back, pickle.loads(stored):
        assert not np.shares_memory(model.coef_, ours.coef_)
        assert_allclose(values_of(model, X), values_of(ours, X), atol=1e-12)
    for convert in make().to_sklearn, lambda: from_sklearn(sklearn_estimator_of(ours)):
        with pytest.raises(NotFittedError):
            convert()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_the_first_releases_pickles_convert(cls):
    path = Path(__file__).parents[1] / "stored" / f"v1-{cls.__name__}.pickle"
    model, samples, results = pickle.loads(path.read_bytes())
    assert type(from_sklearn(model)) is cls
    assert_allclose(from_sklearn(model).predict(samples), results["predict"], atol=1e-10)


def test_a_subclass_need_not_know_the_new_parameters():
    class Own(LinearSVC):
        def __init__(self):
            vars(self).update(sklearn.svm.LinearSVC(C=0.3).get_params())

    assert_same_bits(Own().fit(X, y), LinearSVC(C=0.3).fit(X, y))
    assert Own().fit(X, y).to_sklearn().C == 0.3


@pytest.mark.parametrize(("n_features", "density"), [(10, 1), (2000, 0.01)])
def test_warm_start(make, n_features, density):
    table = draw(400, n_features, density, 0)
    model = make(warm_start=True)
    target = target_for(model, table.sum(axis=1) + np.sin(np.arange(400)), 3)
    cold = model.fit(table, target).n_iter_
    assert model.fit(table, target).n_iter_ < cold
    for C, *data in (3, table, target), (0.2, table, target[::-1]), (1, table[:300], target[:300]):
        assert_certified(model.set_params(C=C).fit(*data), *data)
    assert_same_bits(model.fit(table[:, 1:], target), make().fit(table[:, 1:], target))


@pytest.mark.parametrize("change", ["added row", "pickled", "reversed"])
def test_a_warm_start_on_text(make, change):
    table = sp.csr_array(draw(400, 2000, 0.01, 0)) / 4
    model = make(warm_start=True)
    target = target_for(model, table.sum(axis=1), 3)
    model.fit(table[:-1], target[:-1])
    rows = np.arange(400 if change == "added row" else 399)
    if change == "pickled":
        model = pickle.loads(pickle.dumps(model))
    if change == "reversed":
        rows = rows[::-1]
    data = table[rows], target[rows]
    assert_certified(model.fit(*data), *data)
    # With a kink, the scores do not tell the duals of the rows on the margin, which here are most.
    if change == "added row" or Judge(model, *data).squared:
        assert model.n_iter_ < make().fit(*data).n_iter_


@pytest.mark.parametrize("max_iter", [0, 1, 2])
def test_max_iter_stops_the_fit_and_the_warning_gives_the_gap(make, max_iter):
    model = make(max_iter=max_iter, tol=1e-12, C=10)
    with pytest.warns(ConvergenceWarning, match="max_iter") as seen:
        model.fit(X, target_for(model, 3 * X[:, 0] + t, 3))
    assert model.n_iter_ == max_iter
    assert f"gap is {np.max(model.duality_gap_):.3g}," in str(seen[0].message)


def test_a_tolerance_below_rounding_ends_with_a_warning():
    ten_classes = t.argsort().argsort() // 20  # since any one gap may round to 0
    with pytest.warns(ConvergenceWarning, match="Rounding"):
        model = LinearSVC(tol=1e-300).fit(X, ten_classes)
    assert model.n_iter_ < 100
    assert model.duality_gap_.max() < 1e-14


HARD = {
    "unscaled": X * [1, 1e2, 1e4, 1e3],
    "far": X + 1e3,
    "timestamp": np.c_[X, 1.7e9 + np.random.default_rng(1).uniform(0, 3e7, 200)],
    "one far row": np.r_[X[:-1], X[-1:] + 1e6],
    "tiny": X * 1e-160,
    "zeros": 0 * X,
    "empty CSR": sp.csr_array((200, 4)),
    "all rows equal": 0 * X + 1,
    "opposite labels": np.tile(X[:10], (20, 1)),
    "copied columns": np.tile(X, 3),
}


@far_from_origin
@pytest.mark.parametrize("name", HARD)
def test_hard_inputs_converge(make, name):
    model = make()
    target = target_for(model, t, 3)
    judge = Judge(model.fit(HARD[name], target), HARD[name], target)
    assert np.max(model.duality_gap_) <= model.tol
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs = sklearn_estimator_of(make(), max_iter=100, random_state=0)
        if not judge.joint:  # scikit-learn's would not stop
            limit = judge.primal(theirs.fit(HARD[name], target)) * (1 + 2 * model.tol)
            assert (judge.primal(model) <= limit).all()
    if name == "timestamp":
        assert model.score(HARD[name], target) > 0.4


@pytest.mark.parametrize("params", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
def test_raw_columns_beside_many_sparse_ones(params):
    random = np.random.default_rng(0)
    words = draw(600, 2200, 0.004, 0)
    table = sp.csr_array(np.c_[words, random.normal(40, 10, 600), random.lognormal(10, 1, 600)])
    model = LinearSVC(**params).fit(table, words[:, :500].sum(axis=1) > 0)
    assert model.duality_gap_ <= model.tol


@pytest.mark.parametrize("C", [1e-8, 1e6])
@pytest.mark.parametrize("separable", [False, True])
def test_extreme_costs(make, C, separable):
    model = make(C=C)
    model.fit(X, target_for(model, X[:, 0] if separable else t, 3))
    assert np.max(model.duality_gap_) <= model.tol


@pytest.mark.parametrize(
    ("model", "table", "target"),
    [
        (LinearSVC(), [[0], [1e100]], [0, 1]),
        (LinearSVC(), [[0], [1e200]], [0, 1]),
        (LinearSVC(C=1e300), X, y),
        (LinearSVC(intercept_scaling=1e200), X, y),
        (LinearSVR(), X, t * 1e200),
    ],
)
def test_overflow_is_refused(model, table, target):
    with pytest.raises(ValueError, match="too large"):
        model.fit(table, target)
    assert not hasattr(model, "n_features_in_")


def test_too_many_columns_are_refused():
    table = sp.csr_array(([1.0, 2.0], [0, 2**31], [0, 1, 2]), (2, 2**31 + 1))
    with pytest.raises(ValueError, match="2,147,483,649 columns"):
        LinearSVC().fit(table, [0, 1])


def test_a_tiny_c_still_gives_a_direction(make):
    tiny, small = (make(C=C).fit(X, target_for(make(), t)).coef_ / C for C in (1e-12, 1e-5))
    assert_allclose(tiny, small, rtol=0.02)


@pytest.mark.parametrize("value", [1e6, -1e14])
def test_how_far_out_one_target_lies_does_not_matter(value):
    far, near = (LinearSVR().fit(X, np.r_[first, t[1:]]) for first in (value, np.sign(value) * 10))
    assert_allclose(far.predict(X), near.predict(X), atol=0.05)


def test_a_tube_that_holds_every_target():
    model = LinearSVR(epsilon=1).fit(X, 0.01 * t)
    assert (model.duality_gap_, np.abs(model.coef_).max()) == (0, 0)


@pytest.mark.parametrize(
    ("model", "table", "target"),
    [
        (LinearSVR(), X, t + 750),
        (LinearSVR(), sp.csr_array(draw(200, 50, 0.05, 0)), t + 750),
        (LinearSVR(loss="squared_epsilon_insensitive"), X, t + 750),
        (LinearSVR(), X + 100, t),
        (LinearSVC(), X[:, :2] + 100, X[:, 0] > 0),
        (LinearSVC(loss="hinge"), X[:, :2] + 100, X[:, 0] > 0),
        (LinearSVC(penalty="l1"), X[:, :2] + 100, X[:, 0] > 0),
    ],
)
def test_a_penalised_intercept_that_spoils_the_fit(model, table, target):
    model.set_params(intercept_scaling=1)
    with pytest.warns(UserWarning, match="Centre it, raise intercept_scaling"):
        spoilt = model.fit(table, target).score(table, target)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.set_params(intercept_scaling=1000).fit(table, target)
    assert model.score(table, target) > spoilt + 0.03


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("load", [load_iris, load_digits, load_breast_cancer])
@pytest.mark.parametrize("C", [1e-3, 1])
def test_everyday_data_draws_no_warning(load, C):
    table, labels = load(return_X_y=True)
    assert LinearSVC(C=C).fit(table, labels).score(table, labels) > 0.6


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("dropped", [0, 1, 2])
@pytest.mark.parametrize("params", [{}, {"multi_class": "crammer_singer", "fit_intercept": False}])
def test_a_class_without_weight(n_classes, dropped, params):
    labels = target_for(LinearSVC(), t, n_classes)
    kept = labels != dropped
    params = params | {"tol": 1e-10, "class_weight": {3: 2} if n_classes > 3 else None}
    model = LinearSVC(**params).fit(X, labels, kept)
    assert model.classes_.tolist() == list(range(n_classes))
    assert model.coef_.shape == (n_classes, 4)
    without = LinearSVC(**params).fit(X[kept], labels[kept])
    scores = model.decision_function(X * 3)[:, without.classes_]
    expected = without.decision_function(X * 3)
    assert_allclose(scores, expected if n_classes > 3 else np.c_[-expected, expected], atol=1e-3)
    assert dropped not in model.predict(X * 3)
    assert_allclose(model.decision_function(X * 3)[:, dropped], scores.mean(axis=1) - 1)


@pytest.mark.parametrize(("labels", "kept"), [(y, 0), (y, 1), (y3, 0), (y3, 1), (y3, 2)])
@pytest.mark.parametrize("params", [{}, {"multi_class": "crammer_singer", "fit_intercept": False}])
def test_one_class_with_weight_is_always_predicted(labels, kept, params):
    model = LinearSVC(**params).fit(X, labels, labels == kept)
    assert (model.predict(X * 100) == kept).all()
    assert (np.abs(model.decision_function(X)) == 1).all()


def test_a_bootstrap_that_misses_a_class_does_not_sink_its_score():
    table = np.r_[X, [[0, 0, 9, 9], [0, 0, 9, 8]]]
    labels = np.r_[y3, 3, 3]
    bag = BaggingClassifier(LinearSVC(), 20, random_state=0).fit(table, labels)
    assert any(rows.max() < len(X) for rows in bag.estimators_samples_)
    assert (bag.decision_function(table[-2:]).argmax(axis=1) == 3).all()


@pytest.mark.parametrize("value", [-9999, 1e100])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [0, 300])
def test_a_row_without_weight_counts_nowhere(make, value, container, offset):
    table = X + offset
    target = target_for(make(), t, 3).copy()
    kept = np.arange(200) % 7 > 0
    without = make().fit(table[kept], target[kept])
    table[~kept] = value
    if isinstance(without, LinearSVR):
        target[~kept] = value
    assert pickle.dumps(make().fit(container(table), target, kept)) == pickle.dumps(without)
    table[0, 0] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        make().fit(container(table), target, kept)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("squared", [False, True])
def test_the_unit_of_y_does_not_matter(unit, offset, squared):
    loss = "squared_epsilon_insensitive" if squared else "epsilon_insensitive"
    plain = LinearSVR(loss=loss, epsilon=0.1).fit(X, t + offset)
    scaled = LinearSVR(loss=loss, epsilon=0.1 * unit, C=1 if squared else unit)
    scaled.fit(X, (t + offset) * unit)
    assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", ["squared hinge", "hinge", "l1", "joint"])
@pytest.mark.parametrize(("unit", "C"), [(1e-2, 1), (1e-4, 1), (1e-4, 300), (1, 1e-4), (0.1, 0.01)])
@pytest.mark.parametrize(("n_features", "density", "n_classes"), [(40, 1, 2), (100, 0.1, 4)])
def test_small_scores_give_the_optimums_labels(kind, unit, C, n_features, density, n_classes):
    table = draw(600, n_features, density, 0)
    labels = target_for(LinearSVC(), table[:80, ::2].sum(axis=1), n_classes)
    model = LinearSVC(C=C, **KINDS[kind][1]).fit(unit * table[:80], labels)
    assert model.intercept_scaling_ == 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        best = (
            clone(model)
            .set_params(tol=1e-16 if Judge(model, table[:80], labels).squared else 1e-12)
            .fit(unit * table[:80], labels)
        )
    assert np.mean(model.predict(unit * table) == best.predict(unit * table)) > 0.99


def test_large_outputs_are_made_in_pieces(monkeypatch):
    table = sp.csr_array(draw(200, 5000, 0.002, 0))
    whole = LinearSVC().fit(table, y3)
    monkeypatch.setattr("svmfast._linear._training_set.COPIED_NUMBERS", 100)
    monkeypatch.setattr("svmfast._model._plain_weights.NUMBERS", 100)
    pieced = LinearSVC().fit(table, y3)
    assert_same_bits(pieced, whole)
    expected = table @ whole.coef_.T + whole.intercept_
    for rows in table, table.toarray():
        assert_allclose(pieced.sparsify().decision_function(rows), expected, atol=1e-12)
        assert_array_equal(pieced.predict(rows), expected.argmax(axis=1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_sparsify_in_pieces_gives_scikit_learns_matrix(monkeypatch, order, density):
    monkeypatch.setattr("svmfast._linear._compress.COPIED_NUMBERS", 50)
    ours = LinearSVC().fit(X, y3)
    ours.coef_ = np.asarray(sp.random(3, 100, density, random_state=0).toarray(), order=order)
    expected = ours.to_sklearn().sparsify().coef_
    for _ in range(2):
        coef = ours.sparsify().coef_
        assert type(coef) is type(expected)
        for name in "data", "indices", "indptr":
            assert_array_equal(getattr(coef, name), getattr(expected, name), strict=True)
    with pytest.raises(NotFittedError):
        LinearSVC().sparsify()


def test_class_weight_finds_labels_that_are_digits():
    named = LinearSVC(class_weight={"1": 1, "2": 5}).fit(X, np.array(["1", "2"])[y])
    assert_same_bits(named, LinearSVC(class_weight={0: 1, 1: 5}).fit(X, y))
    with pytest.raises(ValueError, match="are not in class_weight"):
        LinearSVC(class_weight={"0": 2}).fit(X, y)


@pytest.mark.parametrize("labels", [["b", "a"], [True, False], np.int8([7, 3]), [2.0, -1.0]])
def test_labels_keep_their_type(labels):
    target = np.asarray(labels)[y]
    predicted = LinearSVC().fit(X, target).predict(X)
    assert predicted.dtype == target.dtype
    assert_array_equal(predicted == target, LinearSVC().fit(X, y).predict(X) == y)


def test_fits_side_by_side_give_the_same_bits():
    table = draw(2000, 3000, 0.003, 0)

    def fit(seed):
        return LinearSVC(dual=True, random_state=seed).fit(table, table.sum(axis=1) > 0)

    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(fit, range(4)):
            assert_same_bits(model, fit(None))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_dense_table_is_not_copied(dtype):
    table = draw(20_000, 100, 1, 0).astype(dtype)
    tracemalloc.start()
    LinearSVC(n_threads=2).fit(table, table[:, 0] > 0).predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.size * 4 / 2


def test_the_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr("svmfast._parallel._progress._DELAY", 0)
    model = LinearSVC(verbose=1).fit(X, y3)
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert "100%" in last
    assert f"gap {model.duality_gap_.max():.2g}," in last


def test_ctrl_c(tmp_path):
    """Each fit would take far longer. The timer can only ring if the fit releases the GIL."""
    program = """
    import _thread, threading
    import numpy as np
    from svmfast import LinearSVC
    random = np.random.default_rng(0)
    X, y = random.normal(size=(8000, 300)), random.integers(400, size=8000)
    for params in {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}:
        model = LinearSVC(**params).fit(X[:20], y[:20] % 2)
        before = model.coef_
        threading.Timer(0.2, _thread.interrupt_main).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print(model.coef_ is before, len(model.classes_))
    """
    assert run_python(program, tmp_path) == "True 2\n" * 3

"""NystroemSVC and NystroemSVR: the linear problem on features that are never stored."""

import pickle
import pickletools
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kkt import dense
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from nystroem_judge import NystroemJudge
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import draw, recipe, run_python, target_for, values_of

from svmfast import SVC, LinearSVC, LinearSVR, NystroemSVC, NystroemSVR
from svmfast._kernel._kernels import FORMULAS
from svmfast._linalg._products import add_gram, times_upper
from svmfast._linear._newton import newton

X, t = recipe()
y = (t > 0).astype(int)
y3 = np.digitize(t, [-0.5, 0.5])
# Enough rows for a start from some of them, and for several blocks.
X_large, t_large = recipe(20_000)
KINDS = {
    "squared hinge": (NystroemSVC, {}),
    "hinge": (NystroemSVC, {"loss": "hinge"}),
    "squared tube": (NystroemSVR, {"epsilon": 0.2}),
    "tube": (NystroemSVR, {"epsilon": 0.1, "loss": "epsilon_insensitive"}),
}


def small(cls=NystroemSVC, **params):
    return cls(**{"n_components": 40, "random_state": 0} | params)


@pytest.fixture(params=KINDS)
def make(request):
    cls, params = KINDS[request.param]
    return lambda **more: small(cls, **params | more)


def linear_model(model, **change):
    linear = LinearSVC() if isinstance(model, NystroemSVC) else LinearSVR()
    shared = linear.get_params().keys() & model.get_params().keys()
    return linear.set_params(**{name: getattr(model, name) for name in shared} | change)


def assert_certified(model, X, y, weights=None):
    """For a squared loss: the judge finds the gap that the model reports, within tol. Its duals
    come from its own rounded scores, which loosens its bound where X is badly scaled."""
    gaps = NystroemJudge(model, X, y, weights).primal_and_gap()[1]
    assert np.max(model.duality_gap_) <= model.tol
    assert_allclose(model.duality_gap_, gaps, rtol=0.01, atol=model.tol / 10)


def assert_same_bits(a, b):
    for name in "components_", "dual_coef_", "intercept_", "duality_gap_", "n_iter_":
        assert_array_equal(dense(getattr(a, name)), dense(getattr(b, name)), name)


@parametrize_with_checks([NystroemSVC(gamma=0.5, tol=1e-18), NystroemSVR(gamma=0.1, tol=1e-18)])
def test_estimator_checks(estimator, check):
    """Weights count as repeated rows given a fixed gamma, and a tolerance fit for seven digits."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        check(estimator)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(200, 3), (3000, 3), (3000, 2)])
def test_it_solves_the_linear_problem_on_the_features(make, n_rows, n_classes):
    model = make(C=3, tol=1e-7, cache_size=0.2)
    (X, t) = recipe(n_rows)
    if isinstance(model, NystroemSVC):
        model.class_weight = {0: 2.5, 1: 0.5}
    y = target_for(model, t, n_classes)
    weights = np.arange(n_rows) % 4 / 2
    judge = NystroemJudge(model.fit(X, y, weights), X, y, weights)
    features = judge.features(X)
    # So large a constant column costs next to nothing.
    linear = linear_model(model, intercept_scaling=1e3 if judge.free_intercept else 1)
    linear.fit(features, y, weights)
    assert_allclose(
        judge.primal_and_gap()[0], Judge(linear, features, y, weights).primal(linear), 2e-7
    )
    assert_allclose(values_of(model, X), values_of(linear, features), atol=5e-3)
    assert np.shape(model.duality_gap_) == np.shape(linear.duality_gap_)


@pytest.mark.parametrize("kernel", FORMULAS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_kernel(kernel, n_classes):
    X, t = recipe(1000, 12, 0.05 * n_classes)
    X = np.abs(X)
    y = target_for(NystroemSVC(), t, n_classes)
    model = small(kernel=kernel, coef0=0.5, degree=2, cache_size=0.1).fit(X, y)
    assert_certified(model, X, y)
    expected = NystroemJudge(model, X, y).values(X) @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), expected.squeeze(), atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"])
def test_the_features_are_scikit_learns(kernel):
    params = {"kernel": kernel, "gamma": 0.3, "coef0": -1}
    model = small(tol=1e-10, **params).fit(X, y)
    features = Nystroem(n_components=40, **params).fit(model.components_).transform(X)
    linear = linear_model(model, intercept_scaling=1).fit(features, y)
    assert_allclose(model.decision_function(X), linear.decision_function(features), atol=1e-4)


def test_landmarks_are_distinct_rows_that_add_something():
    model = small(n_components=1000).fit(np.tile(X[:30], (5, 1)), np.tile(y[:30], 5))
    assert sorted(map(tuple, model.components_)) == sorted(map(tuple, X[:30]))
    assert len(small(kernel="linear").fit(X, y).components_) == 4
    assert len(small(kernel="poly", degree=2, coef0=1).fit(X, y).components_) == 15
    assert not np.array_equal(*(small(random_state=s).fit(X, y).components_ for s in (1, 2)))


def test_products_of_squares():
    random = np.random.default_rng(0)
    rows = random.normal(size=(100, 600))
    matrix = np.zeros((600, 600))
    add_gram(matrix, rows, 1, 3)
    add_gram(matrix, rows[:40], -1, 3)
    assert_allclose(np.triu(matrix), np.triu(rows[40:].T @ rows[40:]), atol=1e-10)
    assert_allclose(times_upper(rows, np.triu(matrix), 3), rows @ np.triu(matrix), atol=1e-9)


def test_a_wide_system_is_solved_in_pieces(monkeypatch):
    monkeypatch.setattr("svmfast._nystroem._whitened.MAX_FACTORED", 8)
    assert_certified(small().fit(X, y), X, y)


def test_a_sample_that_misses_the_heavy_rows_grows():
    weights = np.where(np.arange(20_000) % 1000, 1, 1e5)
    model = small(NystroemSVR).fit(X_large, t_large, weights)
    assert_certified(model, X_large, t_large, weights)
    assert model.n_iter_ < 10


def test_threads_change_no_bit(make):
    X, t = recipe(1500)
    fits = (make(n_components=300, n_threads=n) for n in (1, 3))
    assert_same_bits(
        *(model.fit(X, target_for(model, t, 2 + (model.loss != "hinge"))) for model in fits)
    )


@pytest.mark.parametrize(("width", "density"), [(6, 1), (60, 0.1), (3000, 0.01)])
def test_the_container_changes_no_bit(width, density, tmp_path):
    X = draw(900, width, density, 0).astype("f")
    y = np.digitize(X[:, ::2].sum(axis=1), [-0.3, 0.3])
    np.save(tmp_path / "X.npy", X)
    wide = sp.csr_array(X)
    wide.indices = wide.indices.astype(np.int64)
    wide.indptr = wide.indptr.astype(np.int64)
    first = small(cache_size=0.1).fit(X.astype(float), y)
    assert_certified(first, X, y)
    for other in np.load(tmp_path / "X.npy", "r"), np.asfortranarray(X), sp.coo_matrix(X), wide:
        model = small(cache_size=0.1).fit(other, y)
        assert_same_bits(model, first)
        assert_array_equal(model.decision_function(other), first.decision_function(X))
        assert sp.issparse(model.components_) == sp.issparse(other)


def test_untidy_csr_is_read_right_and_left_alone():
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    untidy = sp.csr_array((halves, np.tile([3, 2, 1, 0], 400), np.arange(201) * 8), X.shape)
    untidy.data.flags.writeable = False
    assert_same_bits(small().fit(untidy, y), small().fit(X, y))
    assert untidy.nnz == 1600


@pytest.mark.parametrize("dtype", ["f4", ">f4", "u1"])
def test_a_memory_map_is_never_copied(dtype, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (100_000, 128))
    X[:] = np.random.default_rng(0).integers(1, 200, X.shape, np.uint8)
    y = X[:, 0] > 100
    tracemalloc.start()
    small(n_components=8).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # X is 51 MB in float32, and a fit reads it as float64


@pytest.mark.parametrize("cache_size", [0.001, 1, 1e6])
def test_many_rows_and_classes_in_any_cache(cache_size):
    """It holds the features of no rows, of those that give a start, or of all."""
    y = target_for(NystroemSVC(), t_large, 4)
    model = small(cache_size=cache_size, class_weight="balanced").fit(X_large, y)
    assert_certified(model, X_large, y)
    assert_array_equal(model.predict(X_large), model.decision_function(X_large).argmax(axis=1))


def test_labels_follow_the_sign():
    model = small(n_components=100).fit(X_large, np.where(t_large > 0, "up", "down"))
    assert_array_equal(model.predict(X_large) == "up", model.decision_function(X_large) > 0)


HARD = {
    "far from the origin": (X + 1e9, {}),
    "one far column": (X + np.array([1.7e9, 0, 0, 0]), {}),
    "linear and far": (X + 1e3, {"kernel": "linear"}),
    "far apart": (X + np.resize([1e8, -1e8], (200, 1)), {}),
    "one far row": (np.vstack([X[1:], np.full(4, 1e6)]), {}),
    "float32": ((X + 1e3).astype("f"), {}),
    "bad conditioning": (X * [1, 1e2, 1e4, 1e3], {"kernel": "linear"}),
    "large C": (X, {"C": 1e3, "tol": 1e-8, "n_components": 200}),
    "nearly flat": (X, {"gamma": 1e-3, "C": 1e6}),
    "opposite labels": (np.tile(X[:100], (2, 1)), {}),
    "all rows equal": (np.ones((200, 4)), {}),
    "indefinite": (X, {"kernel": "sigmoid", "gamma": 2, "coef0": -1, "C": 10}),
}


@pytest.mark.parametrize("cls", [NystroemSVC, NystroemSVR])
@pytest.mark.parametrize("case", HARD)
def test_hard_inputs(case, cls):
    X, params = HARD[case]
    model = small(cls, **{"gamma": 0.25} | params)
    y = target_for(model, t)
    assert_certified(model.fit(X, y), X, y)


def test_a_kernel_that_rounding_flattens_still_learns_the_linear_part():
    model = small(gamma=1e-7, C=1e6).fit(X, y)
    assert model.score(X, y) >= LinearSVC().fit(X, y).score(X, y) - 0.02


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_a_kernel_of_zeros_leaves_the_intercept():
    model = small(NystroemSVR, kernel="linear", tol=1e-20).fit(0 * X, t)
    assert_allclose(model.predict(X), t.mean())


@pytest.mark.parametrize(
    ("X", "params"),
    [(X + 5, {"degree": 7, "gamma": 100}), (X * 30, {"degree": 14, "gamma": 1})],
)
def test_no_end_in_sight(X, params):
    with pytest.warns(ConvergenceWarning, match=r"duality gap is .* Scale the columns"):
        model = small(kernel="poly", **params).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(
    ("X", "params"),
    [
        (X * 1e160, {}),
        (X * 1e20, {"kernel": "poly", "degree": 14, "gamma": 1}),
        (X, {"C": 1e300}),
    ],
)
def test_overflow_is_named(X, params):
    with pytest.raises(ValueError, match="overflow"):
        small(**params).fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", "chi2"])
@pytest.mark.parametrize("wild", [-9999.0, 1e200])
def test_dropped_rows_are_as_if_left_out(make, kernel, wild):
    model = make(kernel=kernel)
    kept = np.arange(200) % 4 > 0
    rows = np.where(kept[:, None], np.abs(X), wild)
    if isinstance(model, NystroemSVC):
        model.class_weight = "balanced"
        y = np.where(kept, y3, 0)
    else:
        y = np.where(kept, t, wild)
    assert_same_bits(model.fit(rows, y, kept), clone(model).fit(rows[kept], y[kept]))
    assert np.float64(wild).tobytes() not in pickle.dumps(model)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("width", [None, 30, 2**30])
def test_the_default_gamma_is_svcs(kernel, width, monkeypatch):
    monkeypatch.setattr("svmfast._linear._shards.COPIED_NUMBERS", 500)
    monkeypatch.setattr("svmfast._nystroem._gamma.COPIED_NUMBERS", 500)
    rows = np.abs(draw(200, 30, 0.2, 0))
    if width is not None:
        rows = sp.csr_array(rows)
        columns = rows.indices.astype(np.int64) * (width // 30)
        rows = sp.csr_array((rows.data, columns, rows.indptr), (200, width))
    weights = np.arange(200) % 3
    expected = SVC(kernel=kernel).fit(rows, y, weights)._kernel.gamma
    model = small(kernel=kernel).fit(rows, y, weights)
    assert model._kernel["gamma"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("container", ["dense", "sparse", "very wide", "Dask"])
@pytest.mark.parametrize("offset", [1e3, -1.7e9])
@pytest.mark.parametrize("density", [1, 0.1])
def test_an_offset_in_one_column_changes_no_default_gamma(container, offset, density):
    X, t = recipe(300, 12, density)
    weights = np.arange(300) % 3
    expected = 1 / X[weights > 0].var(axis=0).sum()
    moved = X + offset * np.eye(12)[3]
    if container == "Dask":
        moved = pytest.importorskip("dask.array").from_array(moved, (130, 12))
    elif container != "dense":
        moved = sp.csr_array(moved)
    if container == "very wide":
        moved.resize(300, 2**30)
    model = small().fit(moved, t > 0, weights)
    assert model._kernel["gamma"] == pytest.approx(expected, rel=1e-6)
    at_origin = small(gamma=expected).fit(X, t > 0, weights)
    assert_allclose(model.decision_function(moved), at_origin.decision_function(X), atol=0.02)


@pytest.mark.parametrize(("share", "is_svcs"), [(0.74, True), (0.76, False)])
def test_gamma_is_svcs_until_the_means_make_up_most_of_the_variance(share, is_svcs):
    moved = StandardScaler().fit_transform(X) + np.sqrt(share / (1 - share)) * np.resize([1, -1], 4)
    expected = SVC().fit(moved, y)._kernel.gamma if is_svcs else 1 / 4
    assert small().fit(moved, y)._kernel["gamma"] == pytest.approx(expected, rel=1e-9)


def rare_clusters(n_clusters):
    """Eight rows of each cluster among 20,000 others, each row's cluster or -1, and new rows."""
    random = np.random.default_rng(0)
    centres = 3 * random.normal(size=(n_clusters, 10))
    clusters = np.arange(28 * n_clusters) % n_clusters
    rare = centres[clusters] + 0.2 * random.normal(size=(len(clusters), 10))
    n_seen = 8 * n_clusters
    rows = np.r_[random.normal(size=(20_000, 10)), rare[:n_seen]]
    return rows, np.r_[np.full(20_000, -1), clusters[:n_seen]], rare[n_seen:], clusters[n_seen:]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_rare_classes", [1, 6])
def test_rare_classes_are_found(n_rare_classes, container):
    rows, clusters, new_rows, new_clusters = rare_clusters(6)
    labels = np.where(clusters < 0, -1, clusters % n_rare_classes)
    model = small(n_components=60).fit(container(rows), labels)
    assert model.score(new_rows, new_clusters % n_rare_classes) > 0.95


def test_a_few_heavy_rows_are_fitted():
    rows, clusters, new_rows, new_clusters = rare_clusters(6)
    weights = np.where(clusters < 0, 1, 100)
    model = small(NystroemSVR, n_components=60).fit(rows, clusters, weights)
    assert model.score(new_rows, new_clusters) > 0.8


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"])
@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_each_of_many_classes_has_a_landmark(kernel):
    labels = np.maximum(np.arange(2000) - 1980, 0)
    model = small(kernel=kernel, n_components=20).fit(X_large[:2000], labels)
    assert set(map(tuple, model.components_)) > set(map(tuple, X_large[1981:2000]))


@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_dropped_class_is_kept_and_never_predicted(n_classes):
    y = target_for(NystroemSVC(), t, n_classes)
    model = small(gamma=0.25).fit(X, y, y != 1)
    without = small(gamma=0.25).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == list(range(n_classes))
    assert_array_equal(model.predict(X), without.predict(X))


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("label", [0, 1, 2])
def test_the_only_class_with_weight_is_always_predicted(kernel, label):
    """A bootstrap may draw no other."""
    assert (small(kernel=kernel).fit(X, y3, y3 == label).predict(5 * X) == label).all()


NOISE = np.random.default_rng(1).random(20_000)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize(
    ("cls", "target", "cause"),
    [
        (NystroemSVC, t_large > 0.3, "widest columns|Scale X"),
        (NystroemSVC, np.digitize(t_large, [-0.5, 0.5]), "widest columns|Scale X"),
        (NystroemSVC, NOISE > 0.9, "widest columns|One class has 90%"),
        (NystroemSVR, t_large, "widest columns|Scale X"),
    ],
)
def test_a_default_fit_that_is_no_better_than_a_constant_warns(cls, target, cause, container):
    drowned = container(np.c_[X_large, 1e6 * np.random.default_rng(2).random(20_000)])
    with pytest.warns(UserWarning, match=f"{cls.__name__} is no better than a constant.*({cause})"):
        small(cls, n_components=5).fit(drowned, target)


@pytest.mark.filterwarnings("error")
def test_a_useful_fit_or_a_chosen_parameter_gives_no_warning():
    drowned = np.c_[X_large, 1e6 * NOISE]
    for params in {"C": 2}, {"gamma": "auto"}, {"epsilon": 0.1}:
        small(NystroemSVR, n_components=5, **params).fit(drowned, t_large)
    small(NystroemSVR).fit(X, t)
    small().fit(X, y3)
    # It makes more errors than the larger class would, but fewer by the weights of the classes.
    small(class_weight="balanced").fit(X_large, t_large + 4 * NOISE > 4.5)


def test_max_iter_warns_with_the_gap(make):
    model = make(max_iter=1, C=100, tol=1e-9)
    with pytest.warns(ConvergenceWarning, match="after 1 iterations the relative duality gap is"):
        model.fit(X, target_for(model, t))
    assert np.max(model.duality_gap_) > model.tol


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("params", [{}, {"gamma": 1e-4, "C": 1e3}, {"kernel": "poly"}, {"C": 1e-4}])
@pytest.mark.parametrize(("unit", "offset"), [(1, 1e3), (1, -1e9), (1e-6, 0), (1e6, 1e12)])
def test_the_origin_and_unit_of_y_change_no_fit(loss, params, unit, offset):
    """In step with y, C stays as it is for a squared loss."""
    model = small(NystroemSVR, loss=loss, epsilon=0.1, tol=1e-7, **params).fit(X, t)
    C = model.C if loss.startswith("squared") else model.C * unit
    moved = clone(model).set_params(C=C, epsilon=0.1 * unit).fit(X, unit * t + offset)
    assert_allclose((moved.predict(X) - offset) / unit, model.predict(X), atol=0.01)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_targets_that_fit_in_the_tube_cost_nothing(loss):
    for targets in np.full(200, 1e6), 1e6 + (t > 1):
        model = small(NystroemSVR, loss=loss, epsilon=0.6).fit(X, targets)
        assert model.duality_gap_ == 0
        assert np.abs(model.predict(X) - targets).max() <= 0.6


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [300, 1e9, np.array([0, 0, 1.7e9, 0])])
def test_the_origin_of_x_changes_no_linear_fit(make, offset, container):
    model = make(kernel="linear", tol=1e-6)
    y = target_for(model, t, 3)
    moved = clone(model).fit(container(X + offset), y)
    assert_allclose(values_of(moved, X + offset), values_of(model.fit(X, y), X), atol=0.02)


@pytest.mark.parametrize(("width", "density"), [(4, 1), (100, 1), (100, 0.05)])
def test_a_timestamp_hides_no_other_column_from_the_linear_kernel(make, width, density):
    X, t = recipe(400, width, density)
    X[:, 0] *= 5
    model = make(kernel="linear")
    y = target_for(model, t)
    stamped = np.c_[X, np.random.default_rng(1).uniform(1.7e9, 1.73e9, 400)]
    assert clone(model).fit(stamped, y).score(stamped, y) > model.fit(X, y).score(X, y) - 0.05


@pytest.mark.parametrize(
    ("params", "offset"),
    [
        ({"kernel": "poly", "degree": 2}, 1000),
        ({"kernel": "poly"}, 30),
        ({"kernel": "intersection"}, 1e5),
        ({"kernel": "cosine", "C": 1e5}, 100),
        ({"gamma": 1e-5, "C": 1e4}, 1e6),
    ],
)
def test_far_from_the_origin_it_is_as_good_as_svc(params, offset):
    labels = X[:, 0] - X[:, 1] + X[:, 2] > 0.8
    model = small(**params).fit(X + offset, labels)
    exact = SVC(**params).fit(X + offset, labels)
    assert model.score(X + offset, labels) > exact.score(X + offset, labels) - 0.03


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("coef0", [0, 1, -1])
@pytest.mark.parametrize("offset", [1e6, np.array([0, 0, 1e6, 0])])
def test_the_origin_of_x_changes_no_poly_fit_of_degree_1(offset, coef0, container):
    labels = X[:, 0] - X[:, 1] + X[:, 2] > 0.8
    model = small(kernel="poly", degree=1, coef0=coef0, tol=1e-6)
    moved = clone(model).fit(container(X + offset), labels)
    expected = model.fit(X, labels).decision_function(X)
    assert_allclose(moved.decision_function(X + offset), expected, atol=0.1)


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("offset", [1e3, 1e4])
def test_far_from_the_origin_poly_keeps_its_quadratic_terms(offset, density):
    X = draw(300, 8, density, 0)
    X[:, :2] = draw(300, 2, 1, 1)
    labels = np.square(X[:, :2]).sum(axis=1) > np.median(np.square(X[:, :2]).sum(axis=1))
    X = np.c_[X, np.full(300, offset)]
    model = small(kernel="poly", degree=2, gamma=1, n_components=50).fit(X, labels)
    assert model.score(X, labels) > 0.95


def test_newton_lowers_the_gap_where_rounding_hides_its_gain():
    """Kernel values near 1e16 leave the line search blind for about one draw in twenty."""
    X = np.c_[draw(300, 2, 1, 1), draw(300, 8, 0.1, 0)[:, 2:], np.full(300, 1e4)]
    labels = np.square(X[:, :2]).sum(axis=1) > np.median(np.square(X[:, :2]).sum(axis=1))
    for seed in range(70):
        model = NystroemSVC(kernel="poly", degree=2, gamma=1, n_components=50, random_state=seed)
        assert model.fit(X, labels).duality_gap_ <= model.tol


def test_the_certificate_notices_an_intercept_that_is_off(monkeypatch):
    def misled(passes, w, *arguments, free, **more):
        result = newton(passes, w, *arguments, free=free, **more)
        w[:, free.columns] += 0.1 / free.bias
        passes.evaluate(w)
        return result

    monkeypatch.setattr("svmfast._nystroem._stages.newton", misled)
    with pytest.warns(ConvergenceWarning):
        model = small(NystroemSVR).fit(X, t)
    assert model.duality_gap_ == pytest.approx(NystroemJudge(model, X, t).primal_and_gap()[1][0])


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"kernel": "precomputed"}, (X, y), "'kernel' parameter"),
        ({"C": np.inf}, (X, y), "'C' parameter"),
        ({"n_components": 20_000}, (X_large, t_large > 0), "at most 16,384 landmarks"),
        ({}, (np.vstack([X_large[1:], [0, 0, 0, np.nan]]), t_large > 0), "contains NaN"),
        ({}, (np.vstack([X[1:], [0, 0, 0, np.nan]]), y, np.arange(200) < 199), "contains NaN"),
        ({}, (X, 0 * y), "only one class"),
        ({}, (np.ma.masked_greater(X, 2), y), "masked"),
    ],
)
def test_a_refusal_leaves_the_last_fit_whole(params, arguments, message):
    model = small().fit(X[:, :3], y3)
    before = model.decision_function(X[:, :3])
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*arguments)
    assert_array_equal(model.decision_function(X[:, :3]), before)


def test_predictions_follow_edited_attributes():
    model = small(NystroemSVR).fit(X, t)
    before = model.predict(X)
    model.intercept_ += 1
    assert_allclose(model.predict(X), before + 1)
    model.components_ = model.components_[1:]
    with pytest.raises(ValueError, match="altered"):
        model.predict(X)


def test_pipelines_searches_and_pickles():
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), small())
    search = GridSearchCV(pipeline, {"nystroemsvc__n_components": [1, 40]}, cv=2).fit(frame, y)
    assert search.best_params_ == {"nystroemsvc__n_components": 40}
    stored = pickle.dumps(search.best_estimator_)
    assert_array_equal(pickle.loads(stored).predict(frame), search.predict(frame))
    assert not [name for _, name, _ in pickletools.genops(stored) if "svmfast." in str(name)]


def test_verbose_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setattr("svmfast._parallel._progress._DELAY", 0)
    small(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err


def test_ctrl_c_and_no_need_of_dask(tmp_path):
    program = """
    import signal, sys, threading
    sys.modules["dask"] = None
    import numpy as np
    from svmfast import NystroemSVC
    signal.signal(signal.SIGINT, signal.default_int_handler)
    X = np.random.default_rng(0).normal(size=(1_000_000, 4))
    model = NystroemSVC().fit(X[:50], X[:50, 0] > 0)
    before = model.decision_function(X[:50])
    threading.Timer(0.7, signal.raise_signal, [signal.SIGINT]).start()
    try:
        model.fit(X, X[:, 1] > 0)
    except KeyboardInterrupt:
        print((model.decision_function(X[:50]) == before).all())
    """
    assert run_python(program, tmp_path) == "True\n"


def test_cache_size_may_be_a_narrow_integer():
    model = small(cache_size=np.int16(200)).fit(X, y3)
    assert_array_equal(model.dual_coef_, small().fit(X, y3).dual_coef_)

"""The linear solvers: their passes against NumPy, and each method against the judge."""

import numpy as np
import pytest
import scipy.sparse as sp
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from support import draw, recipe, target_for

from svmfast import LinearSVC, LinearSVR
from svmfast._linalg._compiled_cholesky import solve_shifted
from svmfast._linear import _solve
from svmfast._linear._certificate import Sums
from svmfast._linear._design import DesignMatrix, padded
from svmfast._linear._newton import newton
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._plan import Route
from svmfast._linear._problem import Problem, Stopping
from svmfast._parallel._context import Context
from svmfast._parallel._poll import let_signals_in
from svmfast._simd._routines import instruction_sets

STORAGES = {"float64": np.asarray, "float32": np.float32, "sparse": sp.csr_array}


def pad(values):
    return np.pad(values.astype(float), (0, padded(len(values)) - len(values)))


def three_classes(X, labels, weights):
    outputs = np.array([[0, 2, 1], [1, 0.5, 1], [2, 1, 1]], float)
    return Problem(outputs, True, False, 0.0, pad(labels), pad(weights), DesignMatrix(X, 1.5, 2))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "d"), [(1, 1), (13, 3), (37, 7), (50, 8), (4001, 45)])
def test_passes_are_sums_over_rows(instruction_set, storage, n, d):
    random = np.random.default_rng(0)
    X = draw(n, d, 0.6, 1).astype(np.float32).astype(float)
    labels = random.integers(3, size=n)
    weights = random.integers(3, size=n) + (n == 1)
    problem = three_classes(STORAGES[storage](X), labels, weights)
    Z = np.zeros((n, problem.design.stride))
    Z[:, :d] = X
    Z[:, d] = 1.5
    assert_allclose(problem.design.norms, np.square(Z).sum(axis=1))
    signs = np.where(labels == np.arange(3)[:, None], 1, -1)
    costs = weights * np.where(signs > 0, problem.outputs[:, 1:2], 1)
    w, direction = random.normal(size=(2, 3, Z.shape[1])) * (np.arange(Z.shape[1]) <= d)

    passes = ArrayPasses(problem, 2, let_signals_in)
    sums = passes.evaluate(w)
    for steps in [0.1, 0.5, 2], [0.01, 0, -0.01], None:  # the Hessian is built, and then updated
        errors = np.maximum(1 - signs * (w @ Z.T), 0)
        hessians = 2 * (Z.T * (costs * (errors > 0))[:, None]) @ Z
        assert_allclose(sums.loss, (costs * errors**2).sum(axis=1))
        assert_allclose(sums.dual_weights, 2 * (costs * signs * errors) @ Z, atol=1e-8)
        assert_allclose(np.triu(passes.hessian()), np.triu(hessians), atol=1e-8)
        assert_allclose(passes.diagonal(), np.einsum("kii->ki", hessians))
        products = np.einsum("kij,kj->ki", hessians, direction)
        assert_allclose(passes.product(direction), products, atol=1e-8)
        passes.aim(direction)
        line = [
            sums.loss,
            -(sums.dual_weights * direction).sum(axis=1),
            (products * direction).sum(axis=1),
        ]
        assert_allclose(passes.along(np.zeros(3)).T, line, atol=1e-8)
        if steps:
            w = w + np.c_[steps] * direction
            sums = passes.move(steps)


@pytest.mark.parametrize("size", [8, 32, 40, 136])
def test_cholesky(instruction_set, size):
    factors = np.random.default_rng(0).normal(size=(3, size, size // 2))
    matrices = factors @ factors.transpose(0, 2, 1)
    vectors = factors[:, :, 0].copy()
    expected = np.linalg.solve(matrices + np.eye(size), vectors[:, :, None])[:, :, 0]
    assert_allclose(solve_shifted(np.triu(matrices), vectors, 2), expected, atol=1e-10)


class Scattered:
    """Passes over rows that lie in several places, of which only the sums meet."""

    def __init__(self, parts):
        self.parts = parts

    def __getattr__(self, name):
        def added(*arguments):
            results = [getattr(part, name)(*arguments) for part in self.parts]
            if isinstance(results[0], Sums):
                return Sums(*map(sum, zip(*results, strict=True)))
            return None if results[0] is None else sum(results)

        return added


@pytest.mark.parametrize("products_per_factor", [0, np.inf])
def test_newton_needs_only_sums(products_per_factor):
    X, t = recipe(600)
    y = target_for(LinearSVC(), t, 3)
    solutions = []
    for pieces in [slice(None)], [slice(7), slice(7, 400), slice(400, None)]:
        problems = [three_classes(X[rows], y[rows], np.ones(600)[rows]) for rows in pieces]
        passes = Scattered([ArrayPasses(each, 1, let_signals_in) for each in problems])
        stopping = Stopping(1e-14, 50, lambda gap: None)
        solutions.append(np.zeros((3, 8)))
        gaps, _ = newton(
            passes, solutions[-1], stopping, Context(1), products_per_factor=products_per_factor
        )
        assert gaps.max() <= 1e-14
    assert_allclose(*solutions, atol=1e-6)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "d"), [(1, 1), (9, 40), (16, 7), (45, 131)])
@pytest.mark.parametrize("unit", [1, 1e8])  # the second is too large, and takes the Hessian's steps
def test_steps_in_the_row_space_are_those_of_the_hessian(instruction_set, storage, n, d, unit):
    X = STORAGES[storage](unit * draw(n, d, 0.3, 1))
    problem = three_classes(X, np.arange(n) % 3, 1 + np.arange(n) % 2)
    solutions = np.zeros((2, 3, problem.design.stride))
    for w, in_row_space in zip(solutions, [False, True], strict=True):
        passes = ArrayPasses(problem, 2, let_signals_in)
        newton(
            passes, w, Stopping(1e-9, 2, lambda gap: None), Context(2), in_row_space=in_row_space
        )
    assert solutions.any()
    assert_allclose(*solutions, atol=1e-10 / unit)


METHODS = {
    "descent": {"routes": (Route(False, np.inf),)},
    "lanes": {"routes": (Route(True, np.inf),)},
    "handed over": {"routes": (Route(False, 0),)},
    "given up at once": {"routes": (Route(False, np.inf, most_moving=0),)},
    "lanes, then descent": {"routes": (Route(True, 0), Route(False, np.inf))},
    "factored": {"routes": (), "products_per_factor": 0},
    "conjugate": {"routes": (), "products_per_factor": np.inf},
    "conjugate, then factored": {"routes": (), "products_per_factor": 1},
    "in the row space": {"routes": (), "in_row_space": True},
    "in groups": {"routes": (Route(False, 0),), "descent_group": 2, "newton_group": 1},
}
PROBLEMS = {
    "squared hinge": (LinearSVC, {"class_weight": {1: 3}, "intercept_scaling": 2}),
    "hinge": (LinearSVC, {"loss": "hinge", "fit_intercept": False}),
    "l1": (LinearSVC, {"penalty": "l1", "class_weight": {0: 0.5}}),
    "joint": (LinearSVC, {"multi_class": "crammer_singer", "class_weight": {1: 2}}),
    "absolute": (LinearSVR, {}),
    "tube": (LinearSVR, {"epsilon": 0.3}),
    "squared tube": (LinearSVR, {"epsilon": 0.2, "loss": "squared_epsilon_insensitive"}),
}
ONLY = {
    "l1": ["factored", "conjugate"],
    "joint": ["descent", "handed over", "factored", "conjugate"],
}
CASES = [
    (problem, method)
    for problem, (cls, _) in PROBLEMS.items()
    for method in ONLY.get(problem, METHODS)
    if "lanes" not in method or cls is LinearSVC
]


def fitted_by(monkeypatch, method, model, *data):
    plan = _solve.make_plan
    changes = {"in_row_space": False, **METHODS[method]}
    with monkeypatch.context() as patch:
        patch.setattr(_solve, "make_plan", lambda *a: plan(*a)._replace(**changes))
        return model.fit(*data)


@pytest.mark.parametrize(
    ("problem", "method", "instruction_set"),
    [
        (*case, name)
        for case in CASES
        for name in instruction_sets()[0 if case[1] in ("descent", "lanes") else -1 :]
    ],
    indirect=["instruction_set"],
)
@pytest.mark.parametrize(("density", "n_classes"), [(1, 2), (1, 19), (0.15, 3)])
def test_each_method_reaches_the_gap_that_it_reports(
    instruction_set, monkeypatch, problem, method, density, n_classes
):
    random = np.random.default_rng(0)
    X = draw(203, 21, density, 0)
    cls, params = PROBLEMS[problem]
    model = cls(C=0.5, warm_start=True, **params)
    t = X[:, :5].sum(axis=1) + 0.2 * random.normal(size=len(X))
    y = target_for(model, t, min(n_classes, 10 if problem == "joint" else 99))
    weights = random.choice([0, 1, 1, 1, 2.5], len(X))
    weights[np.unique(y, return_index=True)[1]] = 1
    judge = Judge(fitted_by(monkeypatch, method, model, X, y, weights), X, y, weights)
    gaps = 1 - judge.dual(model._made["duals"]) / judge.primal(model)
    assert np.max(model.duality_gap_) <= model.tol
    # The duals are kept in float32, and under l1 the gap follows them to first order.
    assert_allclose(model.duality_gap_, np.resize(gaps, np.shape(model.duality_gap_)), atol=3e-6)


@pytest.mark.parametrize(("problem", "method"), CASES)
def test_threads_change_no_bit(monkeypatch, problem, method):
    shape = (150, 1500) if method == "in the row space" else (5000, 60)
    X = draw(*shape, 0.1 if len(method) % 2 else 1, 0)
    cls, params = PROBLEMS[problem]
    y = target_for(cls(), X[:, : X.shape[1] // 3].sum(axis=1), 18 if method == "lanes" else 3)
    one, three = (
        fitted_by(monkeypatch, method, cls(C=0.02, tol=1e-2, n_threads=n, **params), X, y)
        for n in (1, 3)
    )
    for name in "coef_", "intercept_", "duality_gap_", "n_iter_":
        assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.parametrize("density", [1, 0.15])
@pytest.mark.parametrize("unit", [1e-2, 1e-4])
@pytest.mark.parametrize("majority", [0, 0.6])  # the second needs intercepts of the margin's size
@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_descent_solves_crammer_and_singer_beside_a_long_constant_column(
    monkeypatch, density, unit, majority
):
    table = draw(200, 30, density, 0)
    labels = target_for(LinearSVC(), table[:, :9].sum(axis=1), 5)
    labels[: int(majority * 200)] = labels[0]
    model = LinearSVC(multi_class="crammer_singer", intercept_scaling=2, warm_start=True)
    monkeypatch.setattr("svmfast._linear._plan._JOINT_VISIT", 0.1)  # a larger allowance
    monkeypatch.delattr(_solve._Solver, "by_newton")
    judge = Judge(model.fit(unit * table, labels), unit * table, labels)
    assert np.max(model.duality_gap_) <= model.tol
    assert np.max(1 - judge.dual(model._made["duals"]) / judge.primal(model)) <= 2 * model.tol


@pytest.mark.parametrize("method", ["descent", "lanes"])
def test_descent_frees_an_intercept_before_its_first_certificate(monkeypatch, method):
    table = draw(100, 300, 1, 0)
    labels = target_for(LinearSVC(), table[:, :9].sum(axis=1), 4)
    monkeypatch.setattr(_solve, "_MAX_CERTIFICATES", 1)
    monkeypatch.delattr(_solve._Solver, "by_newton")
    model = fitted_by(monkeypatch, method, LinearSVC(loss="hinge"), table + 100, labels)
    assert model.intercept_scaling_ == np.inf
    assert np.max(model.duality_gap_) <= model.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_newtons_method_does_not_wait_for_the_rounding_of_the_rows_gaps():
    table = draw(2000, 2, 1, 0)
    labels = np.arange(2000) % 10
    usual = LinearSVC().fit(table, labels)
    assert LinearSVC(tol=1e-22).fit(table, labels).n_iter_ <= usual.n_iter_ + 2


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
@pytest.mark.parametrize("in_lanes", [False, True])
def test_each_block_shortens_the_column_of_its_free_intercepts(monkeypatch, in_lanes):
    table = draw(400, 300, 1, 0) / 17
    labels = target_for(LinearSVC(), table[:, :9].sum(axis=1), 19)
    route = Route(in_lanes, np.inf, bias_share=0.03)
    monkeypatch.setitem(METHODS, "shortened", {"routes": (route,)})
    models = [LinearSVC(loss="hinge", C=0.01, n_threads=n, warm_start=True) for n in (1, 2)]
    one, two = (fitted_by(monkeypatch, "shortened", each, table + 100, labels) for each in models)
    judge = Judge(one, table + 100, labels)
    assert one.intercept_scaling_ == np.inf
    assert np.max(1 - judge.dual(one._made["duals"]) / judge.primal(one)) <= 2 * one.tol
    assert np.array_equal(one.coef_, two.coef_)

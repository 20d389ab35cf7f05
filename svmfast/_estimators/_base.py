"""What the five estimators share: the steps of a fit, the steps of a prediction, and pickling."""

import abc
import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmfast._common import _validation
from svmfast._common._samples import Samples, as_stored, to_samples
from svmfast._common._sklearn_private import Interval, StrOptions, build_twin, check_parameters
from svmfast._common._threads import thread_count
from svmfast._common._types import Floats, Indices, Table
from svmfast._estimators._stored import StoredEstimator
from svmfast._gram._kernel import Kernel, choose_kernel, overflow_error
from svmfast._model._expansion import Expansion, KernelSum, Projection, linear_expansion
from svmfast._model._multiclass import pair_coefficients
from svmfast._solvers._primal import weight_vectors
from svmfast._solvers._problem import Problem
from svmfast._solvers._solve import Gram, Outcome, Report, Settings, Solution, Worker
from svmfast._training._trainer import Trainer
from svmfast._training._warm import LastFit, solve_warm

KERNEL_CONSTRAINTS: dict[str, Any] = {
    "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
    "degree": [Interval(Integral, 0, 2**31 - 1, closed="both")],
    "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "tol": [Interval(Real, 0, None, closed="neither")],
    "shrinking": ["boolean"],
    "cache_size": [Interval(Real, 0, None, closed="neither")],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "max_iter": [Interval(Integral, -1, None, closed="left")],
    "n_threads": [Interval(Integral, 1, None, closed="left"), None],
}
C_CONSTRAINT = {"C": [Interval(Real, 0, None, closed="right")]}
NU_CONSTRAINT = {"nu": [Interval(Real, 0, 1, closed="right")]}

_SCALING = "Consider pre-processing your data with StandardScaler or MinMaxScaler"


class Fit(NamedTuple):
    """A trained model in the layout of the public attributes, with a report per problem."""

    support: Indices
    n_support: Indices
    dual_coef: Floats
    intercept: Floats
    reports: list[Report]
    remarks: tuple[Warning, ...] = ()
    pairs: Sequence[Any] = ()  # a classifier's PairFits


class Setup(NamedTuple):
    """Checked data with its kernel: all that fits with different C have in common."""

    X: Any
    shape: tuple[int, ...]
    targets: Any
    kernel: Kernel
    trainer: Trainer


def fit_alone(trainer: Trainer, problem: Problem, last: LastFit | None) -> Fit:
    """Train a model that is one problem. A row with two variables gets their sum."""

    def solve(_: int, worker: Worker) -> Solution:
        if last is None:
            return worker.solve(problem)
        return solve_warm(worker, problem, last.of_rows(problem.rows), last.growth)

    (solution,) = trainer.map(solve, [len(problem.rows)])
    coef = np.bincount(problem.rows, solution.coef).astype(np.float64, copy=False)
    support, intercept = np.flatnonzero(coef), np.mean(solution.levels, keepdims=True)
    return Fit(support, np.array([len(support)]), coef[None, support], intercept, [solution.report])


@contextlib.contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class BaseSVM(StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass checks its targets in `_prepare`, and poses its problems in `_train`."""

    _constraints: ClassVar[dict[str, Any]]
    _twin_name: ClassVar[str]
    _balanced: ClassVar[bool] = True  # each problem's coefficients sum to 0

    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    verbose: bool
    max_iter: int
    warm_start: bool
    n_threads: int | None

    # Set in a model from a LIBSVM file, which does not know its number of features. It holds,
    # as plain data, what the file says beyond the public attributes.
    _loaded: dict[str, Any] | None = None

    @abc.abstractmethod
    def _prepare(self, y: Any, weights: Floats) -> tuple[Any, Floats]:
        """Check and encode y, and settle the weights. No kernel work has been done yet."""

    @abc.abstractmethod
    def _train(self, trainer: Trainer, targets: Any, weights: Floats, last: LastFit | None) -> Fit:
        """Solve the estimator's problems, from the last fit's solution if one is given."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training samples. For kernel="precomputed", their square kernel matrix.
        y : array-like of shape (n_samples,)
            Class labels or target values.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Multiplies each row's bound C. A weight of zero or less drops the row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._constraints)
        with all_or_nothing(self):
            fit = self._fit(X, y, sample_weight)
        for remark in (*self._convergence_remarks(fit.reports), *fit.remarks):
            warnings.warn(remark, stacklevel=2)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Fit:
        old_classes = getattr(self, "classes_", None)
        setup, bounds = self._set_up(X, y, sample_weight)
        last = self._last_fit(setup.shape, old_classes, setup.targets) if self.warm_start else None
        return self._solve(setup, bounds, last)

    def _set_up(self, X: Any, y: Any, sample_weight: Any) -> tuple[Setup, Floats]:
        n_threads, function = thread_count(self.n_threads), callable(self.kernel)
        name = self.kernel if isinstance(self.kernel, str) else "precomputed"
        _validation.check_size(X)
        if function:
            for stale in "n_features_in_", "feature_names_in_":
                self.__dict__.pop(stale, None)
        elif name == "precomputed" and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        else:
            X = _validation.check_samples(self, X, reset=True)
        n_rows = _validation.count_rows(X)
        shape = tuple(X.shape) if hasattr(X, "shape") else (n_rows,)
        targets, weights = self._prepare(y, _validation.check_weights(sample_weight, n_rows))

        if name == "precomputed":
            matrix = _validation.call_kernel(self.kernel, X, X) if function else X
            _validation.check_gram(matrix)
            samples = as_stored(matrix)
        else:
            samples = to_samples(X, n_threads)
        kernel = choose_kernel(name, self.gamma, self.degree, self.coef0, samples, n_threads)
        max_iter, cache_bytes = int(min(self.max_iter, 2**62)), float(self.cache_size) * 2**20
        settings = Settings(float(self.tol), max_iter, bool(self.shrinking), cache_bytes)
        trainer = Trainer(Gram(kernel, samples, n_threads), settings, n_threads, bool(self.verbose))
        return Setup(X, shape, targets, kernel, trainer), weights

    def _solve(self, setup: Setup, bounds: Floats, last: LastFit | None) -> Fit:
        X, shape, targets, kernel, trainer = setup
        fit = self._train(trainer, targets, bounds, last)
        if not (np.isfinite(fit.dual_coef).all() and np.isfinite(fit.intercept).all()):
            raise overflow_error(kernel)

        self.shape_fit_, self._fitted_C = shape, float(getattr(self, "C", 1))
        self._store(fit, np.empty((0, 0)) if kernel.name == "precomputed" else X[fit.support])
        self._set_kernel(kernel, X if callable(self.kernel) else None)
        self._counts = dict(trainer.counts)
        return fit

    def _last_fit(self, shape: tuple[int, ...], old_classes: Any, targets: Any) -> LastFit | None:
        """The fitted coefficients, if they can belong to data of this shape with these labels."""
        if getattr(self, "shape_fit_", None) != shape:
            return None
        if old_classes is not None:
            old_labels = np.repeat(np.arange(len(old_classes)), self.n_support_)
            same_classes = old_classes.tolist() == self.classes_.tolist()
            if not (same_classes and np.array_equal(targets[self.support_], old_labels)):
                return None
        dual_coef = self._dense_dual_coef()
        if not np.isfinite(dual_coef).all():
            return None
        C = float(getattr(self, "C", 1))
        growth = C / getattr(self, "_fitted_C", C)  # a converted model does not know its C
        return LastFit(shape[0], self.support_, dual_coef, growth if 0 < growth < np.inf else 1.0)

    def _store(self, fit: Fit, vectors: Table) -> None:
        self.support_ = fit.support.astype(np.int32)
        self.n_support_ = fit.n_support.astype(np.int32)
        self.support_vectors_, self.dual_coef_ = vectors, fit.dual_coef
        if sp.issparse(vectors):
            self.support_vectors_ = _validation.as_user_csr(vectors)
            self.dual_coef_ = _validation.as_user_csr(_with_stored_zeros(fit.dual_coef))
        self.intercept_ = fit.intercept
        self.kkt_gap_ = np.array([report.gap for report in fit.reports])
        self.fit_status_ = int(any(report.outcome for report in fit.reports))
        steps = [min(report.n_steps, 2**31 - 1) for report in fit.reports]
        self.n_iter_ = np.array(steps, np.int32) if hasattr(self, "classes_") else steps[0]

    def _set_kernel(self, kernel: Kernel, training_rows: Any = None) -> None:
        """Complete a fitted model, whose public attributes are all set."""
        self.__dict__.pop("_loaded", None)
        self._kernel = kernel
        self._callable = None if training_rows is None else (self.kernel, training_rows)
        self._made: dict[str, Any] = {}  # derived on first use, and never pickled

    def _convergence_remarks(self, reports: list[Report]) -> list[Warning]:
        outcome = max(report.outcome for report in reports)
        if outcome == Outcome.CONVERGED:
            return []
        cause = {
            Outcome.OUT_OF_STEPS: f"Solver terminated early (max_iter={self.max_iter}).  "
            f"{_SCALING}.",
            Outcome.STALLED: f"The solver stopped making progress. {_SCALING}, or a smaller C, "
            "gamma or degree.",
            Outcome.IMPRECISE: "tol is below what float64 can resolve on this problem. "
            f"{_SCALING}, a larger tol, or a smaller C, gamma or degree.",
        }[outcome]
        gap = max(report.gap for report in reports)
        return [ConvergenceWarning(f"{cause} The KKT gap is {gap:.3g}; tol is {self.tol:g}.")]

    @property
    def coef_(self) -> Any:
        """The weights w = sum(alpha y x), a row per problem. Linear kernel only; read-only."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        if self._kernel.name != "linear":
            raise AttributeError("coef_ is only available after a fit with a linear kernel")
        coef, vectors = self._coefficients(), self._vectors()
        weights = weight_vectors(coef, vectors, self._balanced)
        columns = weights.indices if vectors.used is None else vectors.used[weights.indices // 2]
        shape = coef.shape[0], vectors.n_features
        weights = sp.csr_array((weights.data, columns, weights.indptr), shape)
        if sp.issparse(self.support_vectors_):
            weights.data.flags.writeable = False
            return _validation.as_user_csr(weights)
        dense = weights.toarray()
        dense.flags.writeable = False
        return dense

    def to_sklearn(self) -> Any:
        """Convert to scikit-learn's class of the same name, without refitting.

        Returns
        -------
        model : estimator
            A fitted scikit-learn estimator that shares no array with this one.
        """
        check_is_fitted(self)
        self._coefficients()  # LIBSVM does not check what it is given
        rows = None if self._callable is None else self._callable[1]
        sparse = sp.issparse(self.support_vectors_)
        twin = build_twin(self, self._twin_name, self._kernel.gamma, sparse, rows)
        kernel = self._kernel.name if self._callable is None else self._callable[0]
        return twin.set_params(kernel=kernel, degree=self._kernel.degree, coef0=self._kernel.coef0)

    def _dense_dual_coef(self) -> Floats:
        stored: Any = self.dual_coef_
        dense: Floats = stored.toarray() if sp.issparse(stored) else stored
        return dense

    def _coefficients(self) -> Table:
        """CSR with a row per problem. The attributes are checked, as compiled code trusts them."""
        dual_coef = self._dense_dual_coef()
        n_vectors, n_groups = len(self.support_), len(self.n_support_)
        if self._kernel.name == "precomputed":
            located = bool(((self.support_ >= 0) & (self.support_ < self.shape_fit_[0])).all())
        else:
            located = self.support_vectors_.shape == (n_vectors, self.n_features_in_)
        if not (
            located
            and dual_coef.shape == (max(n_groups - 1, 1), n_vectors)
            and n_groups == len(getattr(self, "classes_", [0]))
            and self.n_support_.min() >= 0
            and self.n_support_.sum() == n_vectors
            and self.intercept_.shape == (max(n_groups * (n_groups - 1) // 2, 1),)
        ):
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        return pair_coefficients(dual_coef, self.n_support_)

    def _vectors(self, n_threads: int = 1, width: int = 0) -> Samples:
        vectors = _validation.own_table(self.support_vectors_)
        if width > vectors.shape[1]:
            vectors = _validation.widened(vectors, width)
        return to_samples(vectors, n_threads)

    def _expansion(self, n_threads: int, width: int = 0) -> Expansion:
        """The decision function of samples with `width` columns, or as many as in the fit."""
        expansion: Expansion | None
        expansion, made_for = self._made.get("expansion", (None, 0))
        if expansion is None or made_for != width:
            coef, intercept = self._coefficients(), np.array(self.intercept_, float)
            if self._kernel.name == "precomputed":
                parts = coef.data, self.support_[coef.indices], coef.indptr
                shape = coef.shape[0], max(self.shape_fit_[0], width)
                expansion = Projection(sp.csr_array(parts, shape), intercept)
            elif self._kernel.name == "linear":
                vectors = self._vectors(1, width)
                expansion = linear_expansion(coef, vectors, intercept, self._balanced)
            else:
                vectors = self._vectors(n_threads, width)
                expansion = KernelSum(self._kernel, coef, vectors, intercept, n_threads)
            self._made["expansion"] = expansion, width
        return expansion

    def _evaluate(self, X: Any, compute: Callable[[Expansion, Table, int], Any]) -> Any:
        """Validate X, and join `compute(expansion, batch, n_threads)` over batches of its rows."""
        if "_made" not in vars(self):
            check_is_fitted(self)
        if self._callable is not None:
            X = _validation.call_kernel(self._callable[0], X, self._callable[1])
        elif self._loaded is not None:
            # A feature that is left out is 0, but a kernel value that is left out is unknown.
            precomputed = self._kernel.name == "precomputed"
            X = _validation.check_any_width(X, 0 if precomputed else self.n_features_in_)
            if X.shape[1] < self.n_features_in_:
                raise ValueError(
                    f"X has kernel values for {X.shape[1]} training samples, but sample "
                    f"{self.n_features_in_} is a support vector."
                )
        else:
            X = _validation.check_samples(self, X, reset=False)
            if not isinstance(X, np.ndarray) and not sp.issparse(self.support_vectors_):
                raise ValueError(
                    f"cannot use sparse input in {type(self).__name__!r} trained on dense data"
                )
        n_threads = thread_count(self.n_threads)
        expansion, result = self._expansion(n_threads, X.shape[1]), None
        for rows, batch in expansion.batches(X):
            part = compute(expansion, batch, n_threads)
            if result is None:
                result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def _values(self, X: Any) -> Floats:
        """The decision values of a model with one problem."""
        values: Floats = self._evaluate(X, lambda model, batch, n: model.exact(batch, n)[0])
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in super().__getstate__().items() if k not in ("_made", "_counts")}
        if "_kernel" in state:  # no private class may enter the format
            state["_kernel"] = self._kernel._asdict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_kernel" in state:
            self._kernel, self._made = Kernel(**state["_kernel"]), {}


def _with_stored_zeros(array: Floats) -> Table:
    """CSR that stores every entry, as scikit-learn's sparse `dual_coef_` does."""
    n_rows, n_columns = array.shape
    columns = np.tile(np.arange(n_columns, dtype=np.int32), n_rows)
    return sp.csr_matrix((array.ravel(), columns, np.arange(n_rows + 1) * n_columns), array.shape)

"""NystroemSVC and NystroemSVR."""

import abc
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted

from svmfast._data._class_weights import class_weights
from svmfast._data._containers import is_dask
from svmfast._estimators import _validation
from svmfast._estimators._base import KERNEL_CONSTRAINTS, all_or_nothing
from svmfast._estimators._docs import documented, public
from svmfast._estimators._linear import check_two_classes, convergence_remark
from svmfast._estimators._sharded_input import check_in_place, predict_lazily, shards_of
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import StoredEstimator
from svmfast._estimators._useless import has_defaults, useless_fit_warning
from svmfast._kernel._kernels import FORMULAS, Kernel
from svmfast._linear._fit import Effort, LinearGoal
from svmfast._linear._shards import OneShard, Shards, Survey, survey
from svmfast._model._expansion import Expansion
from svmfast._model._model import Model
from svmfast._nystroem._fit import NystroemGoal, fit_nystroem
from svmfast._nystroem._gamma import scale_gamma
from svmfast._nystroem._landmarks import read_rows
from svmfast._parallel._threads import thread_count
from svmfast._types import Indices, Table

_SHARED = "degree", "gamma", "coef0", "tol", "cache_size", "verbose", "n_threads"
_CONSTRAINTS: dict[str, Any] = {name: KERNEL_CONSTRAINTS[name] for name in _SHARED} | {
    "kernel": [StrOptions(set(FORMULAS))],
    "C": [Interval(Real, 0, None, closed="neither")],
    "n_components": [Interval(Integral, 1, None, closed="left")],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "random_state": ["random_state"],
}


@documented
class NystroemSVM(StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass states its goal."""

    _constraints: ClassVar[dict[str, Any]]

    kernel: str
    degree: int
    gamma: str | float
    coef0: float
    C: float
    loss: str
    n_components: int
    tol: float
    max_iter: int
    cache_size: float
    random_state: Any
    verbose: bool
    n_threads: int | None
    _kernel: dict[str, Any]  # the fields of a Kernel, since no private class may enter a pickle

    @abc.abstractmethod
    def _goal(self, found: Survey) -> LinearGoal:
        """What to minimise."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Training samples. An array or a memory map is read in pieces, and never copied whole.
        y : {array-like, Dask array} of shape (n_samples,)
            Class labels or target values.
        sample_weight : {float, array-like, Dask array} of shape (n_samples,), default=None
            Multiplies each row's C. A weight of zero or less drops the row.

        {returns_self}
        """
        check_parameters(self, self._constraints)
        n_threads = thread_count(self.n_threads)
        m = int(self.n_components)
        effort = Effort(self.tol, min(self.max_iter, 2**62), n_threads, bool(self.verbose), False)
        with (
            all_or_nothing(self),
            shards_of(self, X, y, sample_weight, n_threads, lambda _: m * m) as shards,
        ):
            found = survey(shards, len(getattr(self, "classes_", ())))
            goal = self._goal(found)
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            wanted = NystroemGoal(self._settled(shards, found), m, self.cache_size * 2**20, seed)
            model, report = fit_nystroem(shards, found, goal, wanted, effort)
            regression = goal.class_weights is None
            vectors = model.vectors
            dense = isinstance(vectors, np.ndarray)
            self.components_ = vectors if dense else _validation.as_user_csr(vectors)
            self.dual_coef_ = model.coef
            self.intercept_ = model.intercept
            self.duality_gap_ = float(report.gaps[0]) if regression else report.gaps
            self.n_iter_ = report.n_iter
            self._kernel = model.kernel._asdict()
            warning = convergence_remark(self, report)
            if warning is None and isinstance(shards, OneShard) and has_defaults(self, 0.0):
                warning = self._useless_fit_warning(model, shards, goal.class_weights)
        if warning is not None:
            warnings.warn(warning, stacklevel=2)
        return self

    def _useless_fit_warning(self, model: Model, data: OneShard, factors: Any) -> Warning | None:
        """It predicts for a sample of the rows only."""
        shard = data.shard
        expansion = Expansion(model, shard.X.shape[1], data.n_threads)

        def predict(rows: Indices) -> Any:
            outputs = expansion.exact(read_rows(shard.X, rows), data.n_threads)
            if factors is None:
                return outputs[0]
            places = 1 * (outputs[0] > 0) if len(outputs) == 1 else outputs.argmax(axis=0)
            return self.classes_[places]

        weights = shard.weights
        if getattr(self, "class_weight", None) is not None:
            weights = weights * factors[shard.targets]
        return useless_fit_warning(self, predict, shard.X, shard.targets, weights)

    def _settled(self, shards: Shards, found: Survey) -> Kernel:
        gamma = self.gamma
        if gamma == "auto":
            gamma = 1 / found.n_features
        elif gamma == "scale":
            gamma = scale_gamma(self.kernel, self.degree, shards, found)
        return Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))

    def _evaluate(self, X: Any, compute: Callable[[Expansion, Table, int], Any]) -> Any:
        """Validate X, and join `compute(expansion, batch, n_threads)` over batches of its rows."""
        X = check_in_place(self, X, reset=False)
        n_threads = thread_count(self.n_threads)
        expansion = Expansion(self._model(), X.shape[1], n_threads)
        result = None
        for rows, batch in expansion.batches(X):
            table = read_rows(batch, slice(None))
            assert_all_finite(table, input_name="X")
            part = compute(expansion, table, n_threads)
            if result is None:
                result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def _model(self) -> Model:
        """From the public attributes as they are now."""
        vectors = _validation.own_table(self.components_)
        coef, intercept = (
            np.require(a, np.float64, ["C", "A"]) for a in (self.dual_coef_, self.intercept_)
        )
        # Compiled code trusts these shapes.
        if (
            intercept.ndim != 1
            or not coef.size
            or coef.shape != (len(intercept), vectors.shape[0])
            or vectors.shape[1:] != (self.n_features_in_,)
        ):
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        return Model("nystroem", Kernel(**self._kernel), vectors, coef, intercept)

    def _outputs(self, X: Any, method: str) -> Any:
        """A column for each output, or a vector for one. `method` does so for a chunk of Dask's."""
        check_is_fitted(self, "_kernel")
        n_outputs = len(self.intercept_)
        if is_dask(X):
            return predict_lazily(self, method, X, np.float64, n_outputs if n_outputs > 1 else None)
        outputs = self._evaluate(X, lambda model, batch, n: model.exact(batch, n).T)
        return outputs if n_outputs > 1 else outputs[:, 0]


@public
class NystroemSVC(ClassifierMixin, NystroemSVM):  # type: ignore[misc]
    """Approximate kernel classification, in time that is linear in the rows.

    It solves LinearSVC's problem on Nystroem's features, without storing them. That is not SVC's
    problem: the kernel is approximated, the loss is squared by default, and each class stands
    against the rest. The intercept is free with the linear, poly and intersection kernels, whose
    features can lie far from the origin, and is otherwise penalised like a weight.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}, default="squared_hinge"
        What a row pays for falling short of the margin. "hinge" takes longer, and computes a
        Dask array, up to 4 GiB.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class. With three classes or more, it counts only in the class's own
        problem.
    {nystroem_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    duality_gap_ : ndarray of shape (n_outputs,)
        (primal - dual) / primal of the problem on these features, in float64 over all rows.
        Two classes have one output, and more have one each.
    {nystroem_attributes}

    Examples
    --------
    >>> from svmfast import NystroemSVC
    >>> model = NystroemSVC().fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["even", "even", "odd", "odd"])
    >>> model.predict([[0.1, 0.9]]).tolist()
    ['odd']
    """

    _constraints = _CONSTRAINTS | {
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }
    class_weight: dict[Any, float] | str | None
    classes_: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        n_components: int = 1000,
        loss: str = "squared_hinge",
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        cache_size: float = 200,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _goal(self, found: Survey) -> LinearGoal:
        check_two_classes(self.classes_)
        every = np.arange(len(self.classes_))
        factors = class_weights(self.class_weight, self.classes_, every, found.totals)
        return LinearGoal(float(self.C), self.loss == "squared_hinge", 1.0, None, factors)

    def decision_function(self, X: Any) -> Any:
        """Compute K(X, components_) @ dual_coef_.T + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        scores : array of shape (n_samples,) for two classes, else (n_samples, n_classes)
            With two classes, a positive score means `classes_[1]`.
        """
        return self._outputs(X, "decision_function")

    def predict(self, X: Any) -> Any:
        """Predict the class with the highest score.

        {takes_dask_samples}

        Returns
        -------
        labels : array of shape (n_samples,)
            The predictions.
        """
        check_is_fitted(self, "_kernel")
        classes = np.asarray(self.classes_)
        if is_dask(X):
            return predict_lazily(self, "predict", X, classes.dtype)
        if len(self.intercept_) == 1:  # a positive output wins for the first of a pair
            return self._evaluate(X, lambda model, batch, n: classes[1 - model.winners(batch, n)])
        return self._evaluate(
            X, lambda model, batch, n: classes[model.exact(batch, n).argmax(axis=0)]
        )


@public
class NystroemSVR(RegressorMixin, NystroemSVM):  # type: ignore[misc]
    """Approximate kernel regression, in time that is linear in the rows.

    It solves LinearSVR's problem with a free intercept on Nystroem's features, without storing
    them. That is not SVR's problem: the kernel is approximated, and the loss is squared by default.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, \
default="squared_epsilon_insensitive"
        Whether a row pays for its error beyond epsilon, or for the square of that. The first takes
        longer, and computes a Dask array, up to 4 GiB.
    {nystroem_parameters}

    Attributes
    ----------
    duality_gap_ : float
        (primal - dual) / primal of the problem on these features, in float64 over all rows.
    {nystroem_attributes}

    Examples
    --------
    >>> from svmfast import NystroemSVR
    >>> NystroemSVR(C=1000).fit([[-1], [0], [1]], [1, 0, 1]).predict([[1]]).round(2)
    array([1.])
    """

    _constraints = _CONSTRAINTS | {
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }
    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        n_components: int = 1000,
        loss: str = "squared_epsilon_insensitive",
        tol: float = 1e-4,
        max_iter: int = 1000,
        cache_size: float = 200,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _goal(self, found: Survey) -> LinearGoal:
        squared = self.loss == "squared_epsilon_insensitive"
        return LinearGoal(float(self.C), squared, 1.0, float(self.epsilon))

    def predict(self, X: Any) -> Any:
        """Compute K(X, components_) @ dual_coef_[0] + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        targets : array of shape (n_samples,)
            The predictions.
        """
        return self._outputs(X, "predict")

"""What the kernel SVMs share: the steps of a fit, the steps of a prediction, and pickling."""

import abc
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from svmfast._data._check import count_rows
from svmfast._data._gram_check import call_kernel, check_gram
from svmfast._data._table import widened
from svmfast._dual._fit import Report, fit
from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets
from svmfast._dual._path import CPath
from svmfast._dual._problems import Outcome
from svmfast._dual._training_set import training_set
from svmfast._dual._warm_start import EarlierFit
from svmfast._estimators import _validation
from svmfast._estimators._attributes import LARGE, SMALL, attributes_of, model_of, public_sign
from svmfast._estimators._copies import shallow_copy
from svmfast._estimators._docs import documented
from svmfast._estimators._prediction import KeepsPredictor
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._to_sklearn import kernel_svm_to_sklearn
from svmfast._estimators._useless import has_defaults, useless_warning
from svmfast._estimators._warnings import warn_of
from svmfast._kernel._callable import CallableOperator, TrainingMatrix, training_matrix
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._operator import KernelOperator, PrecomputedOperator, every_row
from svmfast._kernel._user_function import can_be_cut, own_rows
from svmfast._model._model import Model
from svmfast._model._predictor import OperatorRows, Predictor
from svmfast._model._useless import Training, why_useless
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Table

KERNEL_CONSTRAINTS: dict[str, Any] = {
    "kernel": [StrOptions(set(KINDS)), callable],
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

_DEFAULT_EPSILON = 0.1
_SCALING = "Consider pre-processing your data with StandardScaler or MinMaxScaler"


class Inputs(NamedTuple):
    """What a fit takes, checked."""

    X: Any  # a Table, a kernel matrix, or a copy of a callable kernel's samples
    samples: Table | KernelOperator  # X, or its kernel matrix if the user computes that
    targets: Targets
    parameters: Parameters
    context: Context
    in_parts: bool  # whether a callable kernel may be asked for parts


@documented
class KernelSVM(KeepsPredictor):
    """A subclass names its formulation, and checks its targets."""

    _constraints: ClassVar[dict[str, Any]]
    _formulation: ClassVar[str]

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
    _kernel: Kernel
    _fitted: dict[str, float]  # C, nu and epsilon as the fit took them; absent if it was not ours
    _read_only = LARGE
    _in_place = False

    # Set in a model from a LIBSVM file, which does not know its number of features. It holds,
    # as plain data, what the file says beyond the public attributes.
    _loaded: dict[str, Any] | None = None
    _in_parts = False  # the fit found that its callable kernel may be asked for parts

    @abc.abstractmethod
    def _targets(self, y: Any, weights: Floats, parameters: Parameters) -> Targets:
        """Check and encode y, and settle the weights. No kernel work has been done yet."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        {takes_training_samples}
        y : array-like of shape (n_samples,)
            Class labels or target values.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Multiplies each row's bound C. A weight of zero or less drops the row.

        {returns_self}
        """
        check_parameters(self, self._constraints)
        with all_or_nothing(self) as before:
            inputs = self._inputs(X, y, sample_weight)
            earlier = self._earlier_fit(before) if self.warm_start else None
            model, report = self._fit(inputs, earlier)
            found = self._warnings(report) + self._uselessness(inputs, model, report)
        warn_of(found)
        return self

    def _fit(self, inputs: Inputs, earlier: EarlierFit | None = None) -> tuple[Model, Report]:
        model, report = fit(
            inputs.samples, inputs.targets, inputs.parameters, inputs.context, earlier
        )
        self._keep(inputs, model, report)
        return model, report

    def _fitter_along(
        self, X: Any, y: Any, sample_weight: Any, Cs: list[float]
    ) -> Callable[[float], Any]:
        """For a search: call it with each of the ascending Cs in turn, for a fitted copy of this
        estimator. The fits start from one another, and do not warn."""
        inputs = self._inputs(X, y, sample_weight)
        data = training_set(inputs.samples, inputs.targets, inputs.parameters, inputs.context)
        path = CPath(data, inputs.parameters, Cs)

        def fitted_at(C: float) -> Any:
            estimator = shallow_copy(self)
            estimator.C = C
            parameters = inputs.parameters._replace(C=C)
            estimator._keep(inputs._replace(parameters=parameters), *path.fit(C))
            return estimator

        return fitted_at

    def _inputs(
        self, X: Any, y: Any, sample_weight: Any, known: TrainingMatrix | None = None
    ) -> Inputs:
        """Validate, and choose how K is read. `known` is a callable kernel's matrix on X, if it
        has been asked for already."""
        context = self._fit_context(bool(self.verbose))
        X = _validation.check_for_kernel(self, X)
        n_rows = count_rows(X)
        self.shape_fit_ = tuple(X.shape) if hasattr(X, "shape") else (n_rows,)
        parameters = self._parameters()
        targets = self._targets(y, _validation.check_weights(sample_weight, n_rows), parameters)
        if parameters.kernel != "precomputed":
            return Inputs(X, X, targets, parameters, context, False)

        if callable(self.kernel):
            X = own_rows(X, targets.weights > 0)
        K, in_parts = self._users_kernel_matrix(X, context, known)
        return Inputs(X, K, targets, parameters, K.context, in_parts)

    def _fit_context(self, verbose: bool = False) -> Context:
        """In a job, it has the calling task's share of the threads."""
        return Context(thread_count(self.n_threads), float(self.cache_size) * 2**20, verbose)

    def _users_kernel_matrix(
        self, X: Any, context: Context, known: TrainingMatrix | None = None
    ) -> tuple[KernelOperator, bool]:
        """K of a precomputed or callable kernel, and whether it may be asked for in parts."""
        in_parts = False
        if callable(self.kernel):
            X, in_parts = known or training_matrix(self.kernel, X, context.cache_bytes)
        if isinstance(X, KernelOperator):  # the user's function may not be safe in threads
            return X.using(context._replace(n_threads=1)), in_parts
        check_gram(X, context.n_threads)
        return PrecomputedOperator(X, context), in_parts

    def _parameters(self) -> Parameters:
        names = FORMULATIONS[self._formulation].parameters
        own: dict[str, Any] = {name: float(getattr(self, name)) for name in names}
        return Parameters(
            self._formulation,
            "precomputed" if callable(self.kernel) else self.kernel,
            self.gamma,
            int(self.degree),
            float(self.coef0),
            tol=float(self.tol),
            max_iter=int(min(self.max_iter, 2**62)),
            shrinking=bool(self.shrinking),
            **own,
        )

    def _keep(self, inputs: Inputs, model: Model, report: Report) -> None:
        """Set the attributes of a fit."""
        parameters = inputs.parameters
        self._adopt(attributes_of(model, report), model.kernel, inputs.X)
        nu = report.nu or parameters.nu
        self._fitted = {"C": parameters.C, "nu": nu, "epsilon": parameters.epsilon}
        self._counts = report.counts
        if inputs.in_parts:
            self._in_parts = True
        if report.warm_state:
            self._memory = report.warm_state

    def _adopt(self, attributes: dict[str, Any], kernel: Kernel, training_rows: Any = None) -> None:
        """Become a fitted model, from a fit or from another library."""
        for stale in "_fitted", "_in_parts", "_loaded", "_memory", "agreement_", "n_removed_":
            self.__dict__.pop(stale, None)
        self.__dict__.update(attributes, _kernel=kernel, _made={})
        self._callable = (self.kernel, training_rows) if callable(self.kernel) else None

    def _earlier_fit(self, before: dict[str, Any]) -> EarlierFit:
        """With the last fit's model, if it has these classes."""
        if before.get("n_removed_"):  # a compressed model's coefficients solve no dual
            return EarlierFit()
        try:
            model = model_of(before, self._formulation, before["_kernel"], "")
        except (KeyError, ValueError):  # not fitted, or altered
            return EarlierFit()
        old_classes = np.asarray(before.get("classes_", ())).tolist()
        new_classes = np.asarray(getattr(self, "classes_", ())).tolist()
        if old_classes != new_classes or not np.isfinite(model.coef).all():
            return EarlierFit()
        C = before.get("_fitted", {}).get("C")
        return EarlierFit(model, C, tuple(before["shape_fit_"]), before.get("_memory"))

    def _uselessness(self, inputs: Inputs, model: Model, report: Report) -> list[Warning]:
        """The warning for a default fit that is no better than a constant, if this is one."""
        targets = inputs.targets
        if targets.y is None or report.outcome or not has_defaults(self, _DEFAULT_EPSILON):
            return []
        training = Training(inputs.samples, targets.y, targets.weights, targets.n_classes)
        epsilon = inputs.parameters.epsilon
        found = why_useless(model, training, report.training_error, epsilon, inputs.context)
        return [] if found is None else [useless_warning(self, *found)]

    def _warnings(self, report: Report) -> list[Warning]:
        outcome = report.outcome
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
        gap = report.gap.max()
        target = f"tol is {self.tol:g}"
        if report.tol < self.tol:
            target += f", or {report.tol:.3g} at this problem's scale"
        return [ConvergenceWarning(f"{cause} The KKT gap is {gap:.3g}; {target}.")]

    @property
    def gamma_(self) -> float:
        """The gamma of the fit, as a number. A kernel without gamma ignores it."""
        self._require_fitted()
        return float(self._kernel.gamma)

    @property
    def coef_(self) -> Any:
        """The weights w = sum(alpha y x), a row per problem. Linear kernel only; read-only."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        model = self._model()
        if not model.kernel.kind.linear:
            raise AttributeError("coef_ is only available after a fit with a linear kernel")
        w = model.primal_weights(Context(thread_count(self.n_threads)))
        values = w.data if sp.issparse(w) else w
        if public_sign(model) < 0:
            np.subtract(0, values, out=values)
        values.flags.writeable = False
        return _validation.as_user_csr(w) if sp.issparse(w) else w

    def to_sklearn(self) -> Any:
        """Convert to scikit-learn's class of the same name, without refitting.

        Returns
        -------
        model : estimator
            A fitted scikit-learn estimator that shares no array with this one.

        Raises
        ------
        ValueError
            If scikit-learn cannot express the model, or would predict differently.
        """
        return kernel_svm_to_sklearn(self)

    def _require_fitted(self) -> None:
        if "_kernel" not in self.__dict__:
            check_is_fitted(self)
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted: its attributes were set by hand, and "
                "they do not say which kernel they belong to. Restore a model from a pickle."
            )

    def _stamp(self) -> tuple[Any, ...]:
        self._require_fitted()
        state = self.__dict__
        small = [np.asarray(state.get(name, ())).tobytes() for name in SMALL]
        return len(state.get("classes_", ())), *small

    def _make_model(self) -> Model:
        model = model_of(self.__dict__, self._formulation, self._kernel, type(self).__name__)
        if self._loaded is None:
            return model
        return model._replace(label_order=self._loaded.get("label_order"))

    def _evaluate(self, method: Callable[..., Any], X: Any, *options: Any) -> Any:
        """Check X, and apply a method of the Predictor to it."""
        self._require_fitted()
        context = Context(thread_count(self.n_threads))
        if self._callable is None:
            X = self._checked_samples(X)
            n_features = X.shape[1]
        else:
            function, training_rows = self._callable
            n_features = count_rows(training_rows)
            if isinstance(function, KernelOperator):  # a search's own, whose X is row numbers
                X = OperatorRows(function, X)
            elif self._in_parts and can_be_cut(X) and count_rows(X):
                K = CallableOperator(function, X, training_rows, context)
                X = OperatorRows(K, every_row(count_rows(X)))
            else:
                X = call_kernel(function, X, training_rows)
        return method(self._predictor(n_features, context), X, context, *options)

    def _checked_samples(self, X: Any) -> Any:
        precomputed = self._kernel.kind.precomputed
        if self._loaded is None:
            X = _validation.check_X(self, X, reset=False, in_place=precomputed)
            if not isinstance(X, np.ndarray) and not sp.issparse(self.support_vectors_):
                raise ValueError(
                    f"cannot use sparse input in {type(self).__name__!r} trained on dense data"
                )
            return X
        X = _validation.check_X(None, X, reset=False, in_place=False)
        if X.shape[1] >= self.n_features_in_:
            return X
        if precomputed:  # a feature that is left out is 0, but such a kernel value is unknown
            raise ValueError(
                f"X has kernel values for {X.shape[1]} training samples, but sample "
                f"{self.n_features_in_} is a support vector."
            )
        return widened(X, self.n_features_in_)

    def _values(self, X: Any) -> Floats:
        """The decision values of a model with one problem."""
        values: Floats = self._evaluate(Predictor.decision, X).reshape(-1)
        return values

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_kernel" in state:  # no private class may enter the format
            state["_kernel"] = self._kernel._asdict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_kernel" in state:
            self._kernel = Kernel(**state["_kernel"])

"""SVR and NuSVR."""

import abc
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from svmfast._common._sklearn_private import Interval
from svmfast._common._types import Floats, Indices
from svmfast._common._validation import box_bounds, check_targets
from svmfast._estimators._base import (
    C_CONSTRAINT,
    KERNEL_CONSTRAINTS,
    NU_CONSTRAINT,
    BaseSVM,
    Fit,
    fit_alone,
)
from svmfast._estimators._docs import public
from svmfast._solvers._problem import Problem, epsilon_regression, nu_regression
from svmfast._training._trainer import Trainer
from svmfast._training._warm import LastFit


class _Regressor(RegressorMixin, BaseSVM):  # type: ignore[misc]
    C: float

    @abc.abstractmethod
    def _problem(self, rows: Indices, targets: Floats, bounds: Floats) -> Problem: ...

    def _prepare(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        return check_targets(self, y, len(weights), np.float64), box_bounds(self.C, weights)

    def _train(
        self, trainer: Trainer, targets: Floats, weights: Floats, last: LastFit | None
    ) -> Fit:
        rows = np.flatnonzero(weights).astype(np.int32)
        targets = targets[rows]
        # The coefficients sum to 0, so a constant in the targets belongs to the intercept.
        middle = targets.min() / 2 + targets.max() / 2
        fit = fit_alone(trainer, self._problem(rows, targets - middle, weights[rows]), last)
        return fit._replace(intercept=fit.intercept + middle)

    def predict(self, X: Any) -> Floats:
        """Predict targets, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        targets : ndarray of shape (n_samples,)
            The predictions.
        """
        return self._values(X)


@public
class SVR(_Regressor):
    """Epsilon-support vector regression.

    Parameters
    ----------
    {C}
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    {kernel_parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from svmfast import SVR
    >>> SVR(kernel="linear", epsilon=0).fit([[0], [1], [2]], [1, 2, 3]).predict([[5]])
    array([6.])
    """

    _constraints = (
        KERNEL_CONSTRAINTS | C_CONSTRAINT | {"epsilon": [Interval(Real, 0, None, closed="left")]}
    )
    _twin_name = "SVR"

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def _problem(self, rows: Indices, targets: Floats, bounds: Floats) -> Problem:
        return epsilon_regression(rows, targets, bounds, float(self.epsilon))


@public
class NuSVR(_Regressor):
    """Nu-support vector regression, which finds its own epsilon.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows is outside the tube, and at least this share are support
        vectors.
    C : float, default=1.0
        The cost of an error, which bounds each dual coefficient. It must be finite.
    {kernel_parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from svmfast import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [1, 2, 3]).predict([[5]]).round(2)
    array([6.])
    """

    _constraints = KERNEL_CONSTRAINTS | C_CONSTRAINT | NU_CONSTRAINT
    _twin_name = "NuSVR"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def _prepare(self, y: Any, weights: Floats) -> tuple[Floats, Floats]:
        if math.isinf(self.C):
            raise ValueError(
                "NuSVR's coefficients sum to C * nu * n_samples, so it has no solution with "
                "C=inf. Use a finite C."
            )
        return super()._prepare(y, weights)

    def _problem(self, rows: Indices, targets: Floats, bounds: Floats) -> Problem:
        return nu_regression(rows, targets, bounds, float(self.nu))

"""SVR and NuSVR."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from svmfast._dual._formulations import Parameters, Targets, make_targets
from svmfast._estimators._docs import documented, public
from svmfast._estimators._kernel_svm import (
    C_CONSTRAINT,
    KERNEL_CONSTRAINTS,
    NU_CONSTRAINT,
    KernelSVM,
)
from svmfast._estimators._sklearn_private import Interval
from svmfast._estimators._validation import check_targets
from svmfast._types import Floats


@documented
class KernelRegressor(RegressorMixin, KernelSVM):  # type: ignore[misc]
    def _targets(self, y: Any, weights: Floats, parameters: Parameters) -> Targets:
        return make_targets(parameters, check_targets(self, y, len(weights), np.float64), weights)

    def predict(self, X: Any) -> Floats:
        """Predict targets, in float64.

        {takes_samples}

        Returns
        -------
        targets : ndarray of shape (n_samples,)
            The predictions.
        """
        return self._values(X)


@public
class SVR(KernelRegressor):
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
    _formulation = "epsilon_svr"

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
        self._keep_parameters(locals())


@public
class NuSVR(KernelRegressor):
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
    _formulation = "nu_svr"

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
        self._keep_parameters(locals())

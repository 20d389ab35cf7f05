"""QuantileSVR."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from sklearn.metrics import d2_pinball_score

from svmfast._dual._fit import Report
from svmfast._dual._formulations import Parameters
from svmfast._dual._warm_start import EarlierFit
from svmfast._estimators._docs import public
from svmfast._estimators._kernel_svm import C_CONSTRAINT, KERNEL_CONSTRAINTS, Inputs
from svmfast._estimators._regression import KernelRegressor
from svmfast._estimators._sklearn_private import Interval
from svmfast._estimators._useless import has_defaults, useless_warning
from svmfast._estimators._validation import check_targets
from svmfast._model._baseline import keeps_the_pinball_loss, likely_cause
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._types import Floats, Indices

MAX_QUANTILES = 1000


@public
class QuantileSVR(KernelRegressor):
    """Support vector regression of a quantile, or of several.

    It minimises |w|^2 / 2 + C sum(max(q e, (q - 1) e)), where q is the quantile and e a target less
    its prediction. At most a share q of the training targets lies below the curve, and at most
    1 - q above it. `QuantileSVR(C=2)` is `SVR(C=1, epsilon=0)`.

    Parameters
    ----------
    quantile : float or sequence of float, default=0.5
        Between 0 and 1, exclusive. With a sequence of up to 1,000, in any order, `predict` gives a
        column for each.
    C : float, default=1.0
        The cost of an error. Each dual coefficient lies between (q - 1) C and q C.
    {kernel_parameters}

    Attributes
    ----------
    quantile_ : float or ndarray of shape (n_problems,)
        The quantiles of the fit. With a sequence, each is one problem: it has a row of `dual_coef_`
        and an entry of `n_iter_`.
    {attributes}

    Examples
    --------
    >>> from svmfast import QuantileSVR
    >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 1, 2, 0, 2, 4]
    >>> model = QuantileSVR([0.1, 0.5, 0.9], kernel="linear", C=100).fit(X, y)
    >>> model.predict([[2]]).round(2)
    array([[0., 3., 6.]])
    """

    _constraints = (
        KERNEL_CONSTRAINTS
        | C_CONSTRAINT
        | {"quantile": [Interval(Real, 0, 1, closed="neither"), "array-like"]}
    )
    _formulation = "quantile_svr"

    quantile: Any

    def __init__(
        self,
        quantile: Any = 0.5,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _parameters(self) -> Parameters:
        quantiles = np.atleast_1d(self.quantile)
        if not (
            quantiles.ndim == 1
            and quantiles.dtype.kind == "f"
            and 1 <= len(quantiles) <= MAX_QUANTILES
            and ((quantiles > 0) & (quantiles < 1)).all()
        ):
            raise ValueError(
                "The 'quantile' parameter of QuantileSVR must be a float in the range (0, 1), or a "
                f"sequence of 1 to {MAX_QUANTILES:,} of them. Got {self.quantile!r} instead."
            )
        return super()._parameters()._replace(quantiles=tuple(quantiles.tolist()))

    def _keep(self, inputs: Inputs, model: Model, report: Report) -> None:
        super()._keep(inputs, model, report)
        quantiles = inputs.parameters.quantiles
        self.quantile_: Any = quantiles[0]
        if np.ndim(self.quantile):
            self.quantile_ = np.array(quantiles)
            self.n_iter_ = np.minimum(report.n_steps, 2**31 - 1).astype(np.int32)

    def _earlier_fit(self, before: dict[str, Any]) -> EarlierFit:
        """Another quantile's coefficients lie at other bounds, and are no head start."""
        if np.array_equal(np.ravel(before.get("quantile_", ())), np.ravel(self.quantile)):
            return super()._earlier_fit(before)
        return EarlierFit()

    def _uselessness(self, inputs: Inputs, model: Model, report: Report) -> list[Warning]:
        if report.outcome or not has_defaults(self, 0):
            return []
        y = inputs.targets.y
        weights = inputs.targets.weights
        quantiles = inputs.parameters.quantiles
        if not keeps_the_pinball_loss(report.training_error, y, weights, quantiles):
            return []
        features = None if model.vectors is None else inputs.X
        cause = likely_cause(False, self.kernel, 0, features, y, weights)
        return [useless_warning(self, *cause)]

    def predict(self, X: Any) -> Floats:
        """Predict the quantiles, in float64.

        Each curve is fitted on its own, so two may cross. There, their values change places, which
        never raises the sum of their pinball losses.

        {takes_samples}

        Returns
        -------
        quantiles : ndarray of shape (n_samples,) or (n_samples, n_quantiles)
            For a sequence, columns follow `quantile`. A higher quantile never has a lower value.
        """
        values: Floats = self._evaluate(Predictor.decision, X)
        if not np.ndim(self.quantile_):
            return values.reshape(-1)
        values.sort(axis=1)
        return values.take(ranks_of(self.quantile_), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give D^2: the share of the best constant's pinball loss that the model avoids.

        R^2 would favour the mean, whichever quantile is wanted.

        {takes_samples}
        y : array-like of shape (n_samples,)
            Their true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts.

        Returns
        -------
        score : float
            The mean over the quantiles. It is 1 at best, and 0 for a model as good as a constant.
        """
        predicted = self.predict(X)
        y = check_targets(self, y, len(predicted), np.float64)
        columns = predicted.reshape(len(y), -1).T
        scores = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=quantile)
            for column, quantile in zip(columns, np.ravel(self.quantile_).tolist(), strict=True)
        ]
        return float(np.mean(scores))

    def to_sklearn(self) -> NoReturn:
        """Refuse, since scikit-learn has no such class.

        Raises
        ------
        ValueError
            Always.
        """
        raise ValueError("scikit-learn has no counterpart of svmfast.QuantileSVR.")


def ranks_of(quantiles: Floats) -> Indices:
    """Each one's place among them, once they are sorted."""
    return quantiles.argsort(kind="stable").argsort()

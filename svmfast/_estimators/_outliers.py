"""OneClassSVM."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import OutlierMixin

from svmfast._dual._formulations import Parameters, Targets, make_targets
from svmfast._estimators._docs import public
from svmfast._estimators._kernel_svm import KERNEL_CONSTRAINTS, NU_CONSTRAINT, KernelSVM
from svmfast._model._predictor import Predictor
from svmfast._types import Floats, Indices


@public
class OneClassSVM(OutlierMixin, KernelSVM):  # type: ignore[misc]
    """Outlier detection by estimating where the data lies.

    The solver stops at a gap of tol * min(1, nu * sum of weights), since all scores scale with
    that product.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are outliers, and at least this share are
        support vectors.
    {kernel_parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`, which is -intercept_.
    {attributes}

    Examples
    --------
    >>> from svmfast import OneClassSVM
    >>> OneClassSVM(gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    _constraints = KERNEL_CONSTRAINTS | NU_CONSTRAINT
    _formulation = "one_class"

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        {takes_training_samples}
        y : Ignored
            Accepted for pipelines.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Each row's bound on its coefficient. A weight of zero or less drops the row.

        {returns_self}
        """
        return super().fit(X, None, sample_weight)

    def _targets(self, y: Any, weights: Floats, parameters: Parameters) -> Targets:
        return make_targets(parameters, None, weights)

    def decision_function(self, X: Any) -> Floats:
        """Evaluate the decision function, in float64.

        {takes_samples}

        Returns
        -------
        values : ndarray of shape (n_samples,)
            Positive for inliers.
        """
        return self._values(X)

    def score_samples(self, X: Any) -> Floats:
        """Evaluate the decision function without its intercept.

        {takes_samples}

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Higher for more ordinary samples.
        """
        scores: Floats = self._values(X) + self.offset_
        return scores

    def predict(self, X: Any) -> Indices:
        """Tell inliers from outliers.

        {takes_samples}

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 where the decision function is positive, else -1.
        """
        labels: Indices = 2 * self._evaluate(Predictor.labels, X) - 1
        return labels

"""OneClassSVM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svmfast._common._types import Floats, Indices, Table
from svmfast._estimators._base import KERNEL_CONSTRAINTS, NU_CONSTRAINT, BaseSVM, Fit, fit_alone
from svmfast._estimators._docs import public
from svmfast._model._expansion import Expansion
from svmfast._solvers._problem import one_class
from svmfast._training._trainer import Trainer
from svmfast._training._warm import LastFit


@public
class OneClassSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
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
    _twin_name = "OneClassSVM"
    _balanced = False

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
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training samples. For kernel="precomputed", their square kernel matrix.
        y : Ignored
            Accepted for pipelines.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Each row's bound on its coefficient. A weight of zero or less drops the row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return super().fit(X, None, sample_weight)

    def _prepare(self, y: Any, weights: Floats) -> tuple[None, Floats]:
        return None, weights

    def _train(self, trainer: Trainer, targets: None, weights: Floats, last: LastFit | None) -> Fit:
        rows = np.flatnonzero(weights).astype(np.int32)
        fit = fit_alone(trainer, one_class(rows, weights[rows], float(self.nu)), last)
        self.offset_ = -fit.intercept
        return fit

    def decision_function(self, X: Any) -> Floats:
        """Evaluate the decision function, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        values : ndarray of shape (n_samples,)
            Positive for inliers.
        """
        return self._values(X)

    def score_samples(self, X: Any) -> Floats:
        """Evaluate the decision function without its intercept.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Higher for more ordinary samples.
        """
        return self._values(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """Tell inliers from outliers.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples. For kernel="precomputed", their kernel values against the training rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 where the decision function is positive, else -1.
        """

        def compute(model: Expansion, batch: Table, n_threads: int) -> Indices:
            return np.where(model.winners(batch, 2, n_threads) == 0, 1, -1).astype(np.intp)

        labels: Indices = self._evaluate(X, compute)
        return labels

"""SVCCV and SVRCV."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from svmfast._estimators._classification import SVC
from svmfast._estimators._docs import public
from svmfast._estimators._regression import SVR
from svmfast._search._grid import DEFAULT_CS, Grid, is_count, regression_grid
from svmfast._search._search import BaseSearch, delegated
from svmfast._types import Floats


@public
class SVCCV(ClassifierMixin, BaseSearch):  # type: ignore[misc]
    """SVC with C and gamma chosen by a cross-validated grid search.

    The scores are those of GridSearchCV, within what `tol` allows. It warns if the best model
    is no better than a constant, or lies on the edge of the grid.

    Parameters
    ----------
    Cs : int or sequence of float, default=None
        The values of C to try. None is 0.1, 1, 10, 100 and 1000.
        A count takes that many from 1e-4 to 1e4, evenly on a log scale.
    {search_parameters}
    class_weight : dict, "balanced" or list, default=None
        Multiplies each class's C. "balanced" is n_samples / (n_classes * class count).
        A list, such as [None, "balanced"], is searched too.
    {classifier_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. Needs `refit`.
    {search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from svmfast import SVCCV
    >>> search = SVCCV(Cs=[10], gammas=[1e-4, 1e-3, 1e-2]).fit(*load_digits(return_X_y=True))
    >>> search.best_params_["gamma"]
    0.001
    """

    _estimator = SVC
    _searched = ("C", "gamma")

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    score = BaseSearch.score  # not the mixin's

    def _grid(self, axes: Grid, targets: Any) -> Grid:
        return {"C": list(DEFAULT_CS), **axes}

    @property
    def classes_(self) -> Any:
        """The sorted labels."""
        return self._best().classes_

    predict = delegated(SVC.predict)
    decision_function = delegated(SVC.decision_function)
    predict_proba = delegated(SVC.predict_proba)
    predict_log_proba = delegated(SVC.predict_log_proba)


@public
class SVRCV(RegressorMixin, BaseSearch):  # type: ignore[misc]
    """SVR with C, gamma and epsilon chosen by a cross-validated grid search.

    The scores are those of GridSearchCV, within what `tol` allows. It warns if the best model
    is no better than a constant, or lies on the edge of the grid.

    Parameters
    ----------
    Cs : int or sequence of float, default=None
        The values of C to try. None is 0.1, 1, 10, 100 and 1000 times y's standard deviation.
        A count takes that many from 1e-4 to 1e4, evenly on a log scale. If y's standard deviation
        is below 0.001 or above 1000, they are multiplied by it.
    epsilons : sequence of float, default=None
        The values of epsilon to try. None is 0.02, 0.1 and 0.5 times y's standard deviation.
    {search_parameters}

    Attributes
    ----------
    {search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from svmfast import SVRCV
    >>> search = SVRCV(Cs=[1, 100, 10000], gammas=["scale"], epsilons=[10])
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_["C"]
    100
    """

    _estimator = SVR
    _searched = ("C", "epsilon", "gamma")

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    score = BaseSearch.score  # not the mixin's
    predict = delegated(SVR.predict)

    def _grid(self, axes: Grid, targets: Floats) -> Grid:
        return regression_grid(axes, targets, Cs_from_count=is_count(self.Cs))

"""permutation_test_score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection import permutation_test_score as sklearn_permutation_test_score
from sklearn.utils import check_random_state, indexable

from svmfast._jobs._job import Fit, Job, Result, is_ours
from svmfast._jobs._run import run
from svmfast._jobs._sklearn_private import shuffled
from svmfast._model_selection._arguments import checked_like, count_folds, folds, route
from svmfast._model_selection._docs import documented
from svmfast._model_selection._strata import CachedStratifiedKFold
from svmfast._types import Floats


@checked_like(sklearn_permutation_test_score)
@documented
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Floats, float]:
    """Test whether a cross-validated score beats chance, as scikit-learn's function does.

    Parameters
    ----------
    {estimator}
    groups : array-like of shape (n_samples,), default=None
        Targets are permuted within each group. It is passed to the splitter too.
    {cv}
    n_permutations : int, default=100
        How often to permute y.
    {n_jobs}
    random_state : int, RandomState or None, default=0
        The same value gives the same permutations as in scikit-learn.
    {verbose}
    {scoring}
    {params}

    Returns
    -------
    score : float
        The mean score over the folds, with the true y.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each permutation.
    pvalue : float
        (1 + the permutations that score as well or better) / (1 + n_permutations).
    """
    if not is_ours(estimator):
        return tuple(sklearn_permutation_test_score(**locals()))
    X, y, groups = indexable(X, y, groups)
    cv = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring=scoring)
    random = check_random_state(random_state)
    routed = route("permutation_test_score", estimator, cv, scorer, groups, params)
    scores: list[float] = []  # of every fit
    ends: list[int] = []  # of each permutation's fits

    splitter = CachedStratifiedKFold(cv, y) if CachedStratifiedKFold.suits(cv, y) else cv

    def permuted() -> Any:
        if groups is None and type(y) is np.ndarray:  # scikit-learn's indexing would show
            return y[random.permutation(len(y))]
        return shuffled(y, groups, random)

    def fits() -> Iterator[Fit]:
        for number in range(n_permutations + 1):
            for fit in folds(splitter, X, permuted() if number else y, routed):
                scores.append(np.nan)
                yield fit
            ends.append(len(scores))

    def collect(number: int, result: Result) -> None:
        scores[number] = result.test_scores

    n_folds = count_folds(cv, X, y, routed)
    n_fits = None if n_folds is None else n_folds * (n_permutations + 1)
    job = Job(estimator, X, scorer=scorer)
    run(job, fits(), collect, n_fits=n_fits, n_jobs=n_jobs, verbose=verbose)
    means = np.array([part.mean() for part in np.split(np.array(scores), ends[:-1])])
    n_as_good = np.count_nonzero(means[1:] >= means[0])
    return means[0], means[1:], np.float64(n_as_good + 1) / (n_permutations + 1)

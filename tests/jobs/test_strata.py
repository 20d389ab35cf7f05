import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from svmfast._model_selection._strata import CachedStratifiedKFold


@pytest.mark.parametrize("sizes", [(7, 9), (6, 11, 8), (4, 5, 6, 7, 9, 13)])
@pytest.mark.parametrize("n_splits", [2, 4])
def test_the_folds_are_scikit_learns(sizes, n_splits):
    y = np.repeat(list("fbadce")[: len(sizes)], sizes)
    cv = StratifiedKFold(n_splits)
    cached = CachedStratifiedKFold(cv, y)
    random = np.random.default_rng(0)
    for _ in range(40):
        y = random.permutation(y)
        np.testing.assert_equal(list(cached.split(y, y)), list(cv.split(y, y)))

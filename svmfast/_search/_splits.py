"""The folds of a search, which rows of weight 0 do not shape."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._estimators._sklearn_private import metadata_of_rows
from svmfast._jobs._job import Metadata
from svmfast._search._data import SearchData
from svmfast._types import Indices

Split = tuple[Indices, Indices]


def make_splits(cv: Any, data: SearchData, metadata: Metadata, *, classifier: bool) -> list[Split]:
    """Row numbers, whether the splitter gives those or masks. Test rows all have weight. Training
    rows need not, since a fit drops them itself."""
    X = data.X
    y = data.y
    has_weight = data.has_weight
    rows = np.arange(len(has_weight))
    if not has_weight.all() and _splits_any_rows(cv):
        rows = rows[has_weight]
        metadata = metadata_of_rows(y, metadata, rows)
        X = _safe_indexing(X, rows)
        y = _safe_indexing(y, rows)
    splitter = model_selection.check_cv(cv, y, classifier=classifier)
    parts = splitter.split(X, y, **metadata)
    splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in parts]
    if not splits:
        raise ValueError("cv gave no splits. Is it an iterator that was already used?")
    if has_weight.all():
        return splits
    splits = [(train, test[has_weight[test]]) for train, test in splits]
    splits = [(train, test) for train, test in splits if has_weight[train].any() and len(test)]
    if not splits:
        raise ValueError("In every split of cv, the training or the test rows all have weight 0.")
    return splits


def _splits_any_rows(cv: Any) -> bool:
    """Whether cv is known to hold no row numbers, so that it may be shown only some of the rows."""
    if cv is None or isinstance(cv, Integral):
        return True
    is_sklearns = vars(model_selection).get(type(cv).__name__) is type(cv)
    return is_sklearns and not isinstance(cv, model_selection.PredefinedSplit)

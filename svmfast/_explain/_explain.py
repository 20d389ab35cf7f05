"""`explain`: each feature's exact part in each prediction."""

import contextlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_scalar, resample

from svmfast._data._check import count_rows
from svmfast._data._containers import computed
from svmfast._data._table import canonical_csr
from svmfast._estimators._docs import public
from svmfast._explain._explanation import Explanation
from svmfast._explain._parts import Part, Rows, find_parts
from svmfast._explain._players import find_players
from svmfast._explain._shares import Advance
from svmfast._explain._values import shapley_values
from svmfast._parallel._bar import tqdm
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Table

_MAX_VALUES = 2**29  # they take 4 GiB
_PIECE_VALUES = 2**21  # that NumPy and SciPy pass over between two chances for Ctrl-C
# The bar shows by default, so it waits longer than that of a fit.
_DELAY = 2
_FORMAT = "svmfast: {percentage:3.0f}%|{bar}| explaining [{elapsed}<{remaining}]"
# The values may miss the outputs by this much, or by this share of outputs above 1.
_EXACT = 1e-6
# Values that miss the outputs by this share of their own size are of no use.
_USELESS = 1e-2


@public
def explain(
    model: Any,
    X: Any,
    background: Any,
    *,
    background_size: int | None = 100,
    random_state: Any = 0,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
    verbose: bool = True,
) -> Explanation:
    """Split each row's decision value or prediction among its features, as exact Shapley values.

    They are the interventional values that shap estimates: a feature that is left out takes its
    value from each background row in turn. Nothing is sampled but a large background, and each
    value is within 1e-6 of the sum over all subsets of features.

    Parameters
    ----------
    model : estimator
        A fitted kernel SVM, linear SVM, Nystroem model or KernelRidge, of svmfast or scikit-learn,
        with any named kernel but "sigmoid". It may be inside a refitted search, a pipeline whose
        earlier steps work column by column, a TransformedTargetRegressor with a scaler, or a
        one-vs-rest or multi-output estimator.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows to explain, as `model.predict` takes them.
    background : {array-like, sparse matrix} of shape (n_background, n_features)
        The rows to compare them with, usually the training data.
    background_size : int or None, default=100
        A larger background is sampled down to this many rows. None keeps all. The time grows in
        proportion, but for linear models.
    random_state : int, RandomState instance or None, default=0
        Seeds that sample.
    feature_names : sequence of str, default=None
        Names for the features, such as a vectorizer's. None takes X's column names.
    n_threads : int, default=None
        None takes the cores that the process may use. The values do not depend on it.
    verbose : bool, default=True
        Whether a run of over two seconds shows a progress bar.

    Returns
    -------
    explanation : Explanation
        With `values`, `base_values`, `data` and `feature_names`. With two classes, a positive value
        favours `classes_[1]`. With more, SVC and NuSVC have an output for each pair of classes,
        which is positive for the first, and other classifiers have one for each class.

    Raises
    ------
    TypeError, ValueError
        If the model, its kernel or a step of its pipeline has no exact form.

    Examples
    --------
    >>> from svmfast import KernelRidge, explain
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = KernelRidge(1e-6, kernel="rbf").fit(X, [0, 0, 2, 3])
    >>> explanation = explain(model, [[1, 1]], background=[[0, 0]])
    >>> explanation.values.round(3)
    array([[2.5, 0.5]])
    """
    for name, count in ("background_size", background_size), ("n_threads", n_threads):
        if count is not None:
            check_scalar(count, name, Integral, min_val=1)
    X = computed(X)
    background = _sampled(computed(background), background_size, random_state)
    context = Context(thread_count(n_threads))
    parts = list(find_parts(model, Rows(X, background), context))
    data = canonical_csr(X).copy() if sp.issparse(X) else np.array(X)
    features = _feature_names(feature_names, X, data.shape[1])
    outputs = [name for part in parts for name in part.names]
    with _progress(len(parts) * data.shape[0], verbose) as advance:
        table = _table(parts, data, context.n_threads, advance)
    base = np.concatenate([part.base for part in parts])
    return Explanation._of(table, base, data, features, outputs)


def _sampled(background: Any, size: int | None, random_state: Any) -> Any:
    if background is None or np.isscalar(background):
        raise TypeError(
            f"background must hold rows like those of X, such as the training data; got "
            f"{background!r}."
        )
    if size is None or count_rows(background) <= size:
        return background
    if sp.issparse(background):
        background = canonical_csr(background)
    return resample(background, replace=False, n_samples=size, random_state=random_state)


def _feature_names(given: Sequence[str] | None, X: Any, n_features: int) -> list[str] | None:
    names = getattr(X, "columns", None) if given is None else given
    if names is None:
        return None
    if len(names) != n_features:
        raise ValueError(f"feature_names has {len(names):,} names, and X {n_features:,} features.")
    return [str(name) for name in names]


@contextlib.contextmanager
def _progress(total: int, verbose: bool) -> Iterator[Advance]:
    lock = threading.Lock()
    with tqdm(total=total, bar_format=_FORMAT, delay=_DELAY, disable=not verbose) as bar:

        def advance(n_rows: float) -> None:
            with lock:
                bar.update(min(n_rows, total - bar.n))

        yield advance


def _table(parts: list[Part], data: Any, n_threads: int, advance: Advance) -> Table:
    """The values, as rows by the features of each output in turn. It is sparse if `data` is."""
    n_rows, n_features = data.shape
    is_sparse = sp.issparse(data)
    lengths = [_row_length(part) if is_sparse else n_features for part in parts]
    row_size = sum(len(part.names) * length for part, length in zip(parts, lengths, strict=True))
    if n_rows * row_size > _MAX_VALUES:
        raise ValueError(
            f"That would be {n_rows * row_size:,.0f} values, and explain returns at most "
            f"{_MAX_VALUES:,}. Explain fewer rows at a time."
        )
    table = np.empty((0 if is_sparse else n_rows, int(row_size)))
    blocks = []
    worst = np.zeros(2)
    for rows in pieces(n_rows, _PIECE_VALUES / row_size):
        by_part = []
        for part in parts:
            players = find_players(part.X[rows], part.background, part.sources, part.model.width)
            with np.errstate(over="ignore", invalid="ignore"):  # the check refuses such values
                values = shapley_values(part.model, players, n_threads, advance)
                worst = np.maximum(worst, _miss_and_size(values, part.outputs[rows] - part.base))
            by_part.append(players.widened(values, n_features, is_sparse))
        if is_sparse:
            blocks.append(sp.hstack(by_part, "csr"))
        else:
            np.concatenate(by_part, axis=1, out=table[rows])
    _check_rounding(worst[0], worst[1], max(np.abs(part.outputs).max() for part in parts))
    return sp.vstack(blocks, "csr") if is_sparse else table


def _row_length(part: Part) -> float:
    """About the number of columns in which a row differs from some background row."""
    n_common = len(np.unique(part.background.nonzero()[1]))
    n_rows, n_columns = part.X.shape
    return float(np.clip(part.X.size / n_rows + n_common, 1, n_columns))


def _miss_and_size(values: Table, expected: Floats) -> Floats:
    """The most by which an output's values miss their sum, and the largest sum of their sizes."""
    by_output = values.reshape((expected.size, -1))
    misses = np.abs(by_output.sum(axis=1) - expected.ravel())
    return np.array([misses.max(), abs(by_output).sum(axis=1).max()])


def _check_rounding(miss: float, size: float, largest_output: float) -> None:
    """The values and the model's own predictions share no arithmetic, so rounding shows."""
    if miss <= _EXACT * max(1, largest_output):
        return
    message = (
        f"The values miss the model's outputs by up to {miss:.2g}, since float64 cannot resolve "
        "this model. Scale the data, or lower C or degree, or raise alpha."
    )
    if not miss < _USELESS * size:
        raise ValueError(message)
    warnings.warn(message, stacklevel=4)

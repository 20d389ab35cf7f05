"""One K for folds whose samples differ: that of a copy for each, stacked.

Only the blocks on its diagonal are ever read. A fold's gamma goes into the scale of its copy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmfast._data._samples import as_stored, to_samples
from svmfast._data._stack import stack
from svmfast._dual._formulations import Parameters
from svmfast._kernel._gamma import choose_kernel, follows_distances
from svmfast._kernel._kernels import KINDS, Kernel, as_linear
from svmfast._kernel._operator import FormulaOperator
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices


class Scaler(NamedTuple):
    """What a StandardScaler does to each fold's columns before the fit."""

    centres: bool = False
    scales: bool = False


class FoldRows(NamedTuple):
    """Of all folds in turn: the training rows, then the test rows."""

    rows: Indices  # of X
    starts: Indices  # of each fold, and the end of the last
    n_train: Indices


def starts_of(sizes: Sequence[int] | Indices) -> Indices:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def stacked_operator(
    X: Floats,
    rows: FoldRows,
    columns: list[Indices] | None,
    scaler: Scaler,
    parameters: Parameters,
    context: Context,
) -> FormulaOperator:
    """It has a row for each of `rows`. `columns` has those of each fold."""
    widths = np.full(len(rows.n_train), X.shape[1])
    if columns is None:
        table, variances = stack(X, *rows, None, None, *scaler)
    else:
        widths = np.array([len(each) for each in columns])
        table, variances = stack(X, *rows, np.concatenate(columns), starts_of(widths), *scaler)

    gamma = 0.0
    kind = KINDS[parameters.kernel]
    if "gamma" in kind.parameters:
        gammas = _gammas(table, rows, widths, variances, parameters)
        gamma = float(gammas[0])
        if (gammas != gamma).any():
            factors = np.sqrt(gammas / gamma) if kind.product == "dots" else gammas / gamma
            table *= np.repeat(factors, np.diff(rows.starts))[:, None]
    kernel = Kernel(parameters.kernel, gamma, parameters.degree, parameters.coef0)
    kernel, samples = as_linear(kernel, to_samples(table, context.n_threads), context.n_threads)
    K = FormulaOperator(kernel, samples, samples, context)
    return K.without_skipping() if len(widths) > 1 else K


def _gammas(
    table: Floats, rows: FoldRows, widths: Indices, variances: Floats, parameters: Parameters
) -> Floats:
    if parameters.gamma == "auto":
        return 1 / widths
    if parameters.gamma != "scale":
        return np.full(len(widths), parameters.gamma, np.float64)
    if not follows_distances(parameters.kernel):
        return 1 / np.where(variances > 0, widths * variances, 1)
    parts = (table[first : first + n] for first, n in zip(rows.starts, rows.n_train, strict=False))
    kernels = (choose_kernel(parameters.kernel, "scale", 0, 0, as_stored(p), 1) for p in parts)
    return np.array([kernel.gamma for kernel in kernels])

"""The Shapley values of one kernel sum, coef @ K(vectors, x)."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import Samples, as_stored
from svmfast._data._table import as_table
from svmfast._explain import _quadrature
from svmfast._explain._games import LARGEST_DEGREE
from svmfast._explain._players import Players
from svmfast._explain._shares import Advance, Game, kernel_values, repeated_row
from svmfast._kernel._kernels import Kernel
from svmfast._types import Table

# The form in games.h, the product and the distance of each kernel but the linear one.
_GAMES = {
    "poly": ("power", "dots", "squares"),
    "rbf": ("exponential", "dots", "squares"),
    "laplacian": ("exponential", "dots", "absolutes"),
    "chi2": ("exponential", "dots", "chi_squares"),
    "intersection": ("power", "minima", "absolutes"),
    "cosine": ("cosine", "dots", "squares"),
    "tanimoto": ("ratio", "dots", "squares"),
    "minmax": ("ratio", "minima", "absolutes"),
}
_DENOMINATOR_POWERS = {"ratio": 1.0, "cosine": 0.5}
# The coefficients' sizes times a kernel value's tolerance stay below this. A value's error is at
# most three times as much: once from the integral, and twice from a sum of exponentials.
_ERROR = 3e-7
# The first keeps the digits of small outputs, and rounding would hide less than the second.
_LOOSEST = 1e-9
_TIGHTEST = 1e-14
_LEAST_FOR_COSINE = 1e-140  # smaller entries would have no squares
# exp(-gamma) is 0, so that on rows of bits it tells whether they are equal.
_EQUALITY = Kernel("laplacian", gamma=1000)

USE_SHAP = "shap.PermutationExplainer can estimate Shapley values for any model."


class KernelSum(NamedTuple):
    """With no vectors, the kernel is linear and `coef` is w."""

    kernel: Kernel
    vectors: Table | None
    coef: Table  # a row for each output

    @property
    def width(self) -> int:
        return int((self.coef if self.vectors is None else self.vectors).shape[1])


def check_kernel(kernel: Kernel, name: str) -> None:
    """`name` is the user's for it."""
    if not (kernel.kind.linear or kernel.name in _GAMES):
        raise ValueError(
            f"explain has no exact form for this {name} kernel. It takes linear, "
            f"{', '.join(_GAMES)}. {USE_SHAP}"
        )
    if kernel.name == "poly" and kernel.degree > LARGEST_DEGREE:
        raise ValueError(
            f"explain takes a degree of up to {LARGEST_DEGREE}; got {kernel.degree}. {USE_SHAP}"
        )


def shapley_values(model: KernelSum, players: Players, n_threads: int, advance: Advance) -> Table:
    """Rows by the players of each output in turn. It is sparse if the players' rows are."""
    if model.vectors is None:
        advance(players.X.shape[0])
        return _linear_values(model.coef, players)
    if model.kernel.kind.unit_rows:
        return _played(_merged_for_cosine(model, players), players, n_threads, advance)
    narrow = model._replace(vectors=players.narrowed(model.vectors))
    values = _played(narrow, players, n_threads, advance)
    if model.kernel.kind.ratio:  # an empty vector has 1 with an empty row, which the game omits
        is_empty = as_stored(model.vectors).own_products(False, 1) == 0
        if is_empty.any():
            coef = sp.csr_array(model.coef[:, is_empty].sum(axis=1).reshape(-1, 1))
            zeros = players.narrowed(model.vectors[[is_empty.argmax()]])
            emptiness = KernelSum(_EQUALITY, zeros, coef)
            values = values + _played(emptiness, players.as_bits(), n_threads, lambda _: None)
    return values


def _linear_values(w: Table, players: Players) -> Table:
    """Each column's weight times its distance from the background's mean."""
    weights = sp.coo_array(players.on_taken(w))
    places = weights.row.astype(np.int64) * len(players.columns) + players.owners[weights.col]
    shape = len(players.owners), w.shape[0] * len(players.columns)
    to_values = sp.csr_array((weights.data, (weights.col, places)), shape)
    X = players.X
    mean = players.background.sum(axis=0) / players.background.shape[0]
    if not players.is_sparse:
        return (X - mean) @ to_values
    used = np.flatnonzero(mean)
    return ((X - repeated_row(mean[used], used, X.shape)) @ to_values).sorted_indices()


def _merged_for_cosine(model: KernelSum, players: Players) -> KernelSum:
    """Each output is w.x / |x|, so it needs one vector: w, narrowed and at length 1."""
    for rows in players.X, players.background:
        sizes = np.abs(as_stored(rows).values)
        if sizes.min(initial=1, where=sizes > 0) < _LEAST_FOR_COSINE:
            raise ValueError(
                f"With the cosine kernel, explain takes no entry between 0 and "
                f"{_LEAST_FOR_COSINE:g} in size. Scale the data, or round them to 0."
            )
    units = players.narrowed(as_stored(model.vectors).unit_rows(1).table())
    merged = as_stored(as_table(model.coef @ units[:, : len(players.taken)]))
    lengths = np.sqrt(merged.own_products(True, 1))
    coef = sp.diags_array(lengths, format="csr")
    return KernelSum(model.kernel, merged.unit_rows(1).table(), coef)


def _played(model: KernelSum, players: Players, n_threads: int, advance: Advance) -> Table:
    """The model's vectors are narrowed."""
    X = _samples(players.X)
    background = _samples(players.background)
    vectors = _samples(model.vectors)
    game = _game(model.kernel, _tolerance(model.coef))
    return kernel_values(
        game, X, background, vectors, players.owners, model.coef, n_threads, advance
    )


def _samples(table: Table) -> Samples:
    samples = as_stored(table)
    if samples.columns is not None:
        samples.columns = samples.columns.astype(np.int32)
    return samples


def _tolerance(coef: Table) -> float:
    """A power of ten, so that few sums of exponentials are ever made."""
    size = float(abs(coef).sum(axis=1).max())
    if size * _LOOSEST <= _ERROR:
        return _LOOSEST
    return max(10.0 ** math.floor(math.log10(_ERROR / size)), _TIGHTEST)


def _game(kernel: Kernel, tolerance: float) -> Game:
    form, product, distance = _GAMES[kernel.name]
    if kernel.name == "intersection":
        kernel = Kernel(kernel.name, gamma=1, degree=1)
    degree = kernel.degree if form == "power" else 0
    sums = _quadrature.NO_SUMS
    if form in _DENOMINATOR_POWERS:
        sums = _quadrature.exponential_sums(_DENOMINATOR_POWERS[form], tolerance)
    tables = _quadrature.rules(), _quadrature.cumulants(degree), sums
    return Game(form, product, distance, degree, kernel.gamma, kernel.coef0, tolerance, *tables)

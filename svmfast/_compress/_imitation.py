"""Smaller Models whose outputs imitate a Model's on some rows.

Each pair of classes is a weighted least-squares problem: its rows are those that the model puts in
either class, and its columns are the kernel values of those classes' vectors. Any other model is
one such problem. A vector that is chosen serves all the problems of its class.

The error also counts the distance from the original w in feature space. That keeps the
coefficients moderate, and decides them where there are few rows.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.special

from svmfast._compress._selection import ForwardSelection
from svmfast._data._table import widened
from svmfast._dual._formulations import FORMULATIONS
from svmfast._kernel._operator import FormulaOperator, every_row, stored_alike
from svmfast._linalg._products import add_gram
from svmfast._model._calibration import fit_sigmoids
from svmfast._model._model import Model, class_pairs, pair_index
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces, spaced
from svmfast._types import Floats, Indices, Table

# A label changes only near the boundary. A row counts half where its output is as near 0 as this
# share of the rows have theirs.
_NEAR_SHARE = 0.03
# The weight of the squared distance from w, in rows. From 0.01 to 1, about as many labels
# were kept on magic, a9a and generated clusters.
_DISTANCE_WEIGHT = 0.1
_SAMPLE_VECTORS = 64
_BLOCK_NUMBERS = 2**22
_SOFT_COUNT = 1000  # rows that each one stands for, so that Platt's smoothing adds nothing


class Outputs(NamedTuple):
    """A model's outputs on some rows. Of a classifier's, each row has those of its own class's
    pairs, packed as coefficients are."""

    values: Floats  # outputs x rows
    labels: Indices  # each row's class, or 0 without classes

    @classmethod
    def of(cls, predictor: Predictor, X: Table, labels: Indices, context: Context) -> "Outputs":
        model = predictor.model
        if model.n_support is None:
            return cls(predictor.decision(X, context).T, labels)
        others = np.arange(len(model.coef))
        values = np.empty((len(others), len(labels)))
        for rows in pieces(len(labels), COPIED_NUMBERS / len(model.intercept)):
            own = labels[rows, None]
            pairs = pair_index(own, others + (others >= own), len(model.n_support))
            values[:, rows] = np.take_along_axis(predictor.decision(X[rows], context), pairs, 1).T
        return cls(values, labels)


class _Part(NamedTuple):
    """What one problem has of some rows or vectors."""

    members: Indices
    places: Indices  # outputs x members: their rows in a packed array

    def of(self, packed: Floats) -> Floats:
        return packed[self.places, self.members]

    def only(self, some: Indices) -> "_Part":
        return _Part(self.members[some], self.places[:, some])


def _parts(model: Model, labels: Indices) -> Iterator[_Part]:
    if model.n_support is None:
        outputs = np.arange(len(model.coef))[:, None]
        yield _Part(np.arange(len(labels)), np.broadcast_to(outputs, (len(outputs), len(labels))))
        return
    members = [np.flatnonzero(labels == label) for label in range(len(model.n_support))]
    for i, j in class_pairs(len(members)):
        places = np.repeat([j - 1, i], [len(members[i]), len(members[j])])
        yield _Part(np.concatenate([members[i], members[j]]), places[None])


def vector_labels(model: Model) -> Indices:
    """Each vector's class, or 0 without classes."""
    counts = [model.coef.shape[1]] if model.n_support is None else model.n_support
    return np.repeat(np.arange(len(counts)), counts)


class _Problem(NamedTuple):
    candidates: _Part
    selection: ForwardSelection
    means: Floats  # of the columns and then the targets, or zeros if the intercept stays
    steps: list[int]  # the number of vectors that had been chosen before each of its own


class Imitation:
    """Chooses among `candidates`, which are ascending numbers of the predictor's vectors, to
    imitate its `outputs` on X. Use it inside `serial_blas`."""

    def __init__(
        self,
        predictor: Predictor,
        X: Table,
        outputs: Outputs,
        candidates: Indices,
        context: Context,
    ) -> None:
        model = predictor.model
        assert model.vectors is not None
        self._model = model
        self._context = context
        self._candidates = candidates
        self._labels = vector_labels(model)[candidates]
        self._task = FORMULATIONS[model.formulation].task
        vectors = model.vectors[candidates]
        if vectors.shape[1] < X.shape[1]:  # a LIBSVM file does not say how many features there are
            vectors = widened(vectors, X.shape[1])
        rows, columns = stored_alike(X, vectors, context.n_threads)
        self._K = FormulaOperator(model.kernel, rows, columns, context)
        self._among = self._K.with_rows(columns, context)
        self._distance_weight = _DISTANCE_WEIGHT * self._variance()
        self._on_rows = outputs.values
        self._on_vectors = Outputs.of(predictor, vectors, self._labels, context).values

        n_problems = 1 if model.n_support is None else len(model.intercept)
        intercepts = model.intercept.reshape(n_problems, -1, 1)
        row_parts = _parts(model, outputs.labels)
        vector_parts = _parts(model, self._labels)
        self._problems = list(map(self._pose, row_parts, vector_parts, intercepts))
        self._of_class: list[list[_Problem]] = [[] for _ in range(self._labels.max() + 1)]
        self._gains = np.zeros((len(model.coef), len(candidates)))  # packed
        for problem in self._problems:
            self._update_gains(problem)
            for label in np.unique(self._labels[problem.candidates.members]):
                self._of_class[label].append(problem)
        self._chosen: list[int] = []

    def _variance(self) -> float:
        """About that of the vectors in feature space. An indefinite kernel has none, and gets 0."""
        kernel = self._model.kernel
        if not kernel.kind.semidefinite(kernel):
            return 0.0
        some = spaced(every_row(len(self._candidates)), _SAMPLE_VECTORS).copy()
        block = self._among.block(some, some)
        return float(np.median(block.diagonal()[:, None] + block.diagonal() - 2 * block)) / 2

    def _pose(self, rows: _Part, vectors: _Part, intercept: Floats) -> _Problem:
        columns = vectors.members.astype(np.int32)
        n_columns = len(columns)
        values = rows.of(self._on_rows)
        matrix, means = self._gram(rows, columns, values - intercept, self._weights(values))
        gram = matrix[:n_columns, :n_columns]
        for some in pieces(n_columns, _BLOCK_NUMBERS / len(matrix)):
            gram[some] += self._distance_weight * self._among.block(columns[some], columns)
        products_with_w = (vectors.of(self._on_vectors) - intercept).T
        products = matrix[:n_columns, n_columns:] + self._distance_weight * products_with_w
        return _Problem(vectors, ForwardSelection(gram, products), means, [])

    def _weights(self, values: Floats) -> Floats:
        if self._task == "regression" or not values.size:
            return np.ones(values.shape[1])
        sizes = np.abs(values[0])
        near = np.quantile(sizes, _NEAR_SHARE) or sizes.mean() or 1
        weights: Floats = np.square(near / np.hypot(near, sizes))
        return weights

    def _gram(
        self, rows: _Part, columns: Indices, targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The weighted products of the columns and the targets, and the means that they are about.

        Far from all vectors a one-class model gives its intercept, which has to stay as it is for
        those rows to be outliers. Any other is fitted, by taking the means out.
        """
        width = len(columns) + len(targets)
        gram = np.zeros((width, width))
        means = np.zeros(width)
        members = rows.members.astype(np.int32)
        total = 0.0
        for some in pieces(len(weights), _BLOCK_NUMBERS / width):
            weight = weights[some]
            block = np.zeros((len(weight) + 1, width))
            own = block[:-1]
            own[:, : len(columns)] = self._K.block(members[some], columns)
            own[:, len(columns) :] = targets[:, some].T
            if self._task != "novelty":  # the last row is for the move from the earlier means
                own_means = weight @ own / weight.sum()
                own -= own_means
                share = weight.sum() / (total + weight.sum())
                block[-1] = np.sqrt(total * share) * (own_means - means)
                means += share * (own_means - means)
                total += weight.sum()
            own *= np.sqrt(weight)[:, None]
            add_gram(gram, block, 1, self._context.n_threads)
        for some in pieces(width, COPIED_NUMBERS / width):
            gram[some, : some.start] = gram[: some.start, some].T
            gram[some, some] = np.triu(gram[some, some]) + np.triu(gram[some, some], 1).T
        return gram, means

    def _update_gains(self, problem: _Problem) -> None:
        members, places = problem.candidates
        self._gains[places[0], members] = problem.selection.gains()

    def choose(self, n_vectors: int) -> int:
        """Go on until so many are chosen, or no other would help. Returns how many there are."""
        while len(self._chosen) < n_vectors:
            self._context.poll()
            gains = self._gains.sum(axis=0)
            best = int(gains.argmax())
            if not gains[best] > 0:
                break
            self._add(best)
        return min(len(self._chosen), n_vectors)

    def _add(self, candidate: int) -> None:
        for problem in self._of_class[self._labels[candidate]]:
            selection = problem.selection
            selection.choose(int(problem.candidates.members.searchsorted(candidate)))
            if len(selection.chosen) > len(problem.steps):
                problem.steps.append(len(self._chosen))
                self._update_gains(problem)
        self._chosen.append(candidate)

    def reorder(self) -> None:
        """Put the chosen vectors in the order of their worth beside one another. An early choice
        is often of little use once the later ones are there."""
        order = self._elimination_order()[::-1]
        self._chosen = []
        for problem in self._problems:
            problem.selection.restart()
            problem.steps.clear()
            self._update_gains(problem)
        for candidate in order:
            self._context.poll()
            self._add(candidate)

    def _elimination_order(self) -> list[int]:
        """The chosen vectors, each the one whose removal then adds least to the error."""
        costs = np.zeros(self._gains.shape)
        uses: dict[int, list[tuple[ForwardSelection, int, _Part]]] = {v: [] for v in self._chosen}
        for problem in self._problems:
            elimination = problem.selection.elimination()
            own = problem.candidates.only(np.array(problem.selection.chosen, np.intp))
            costs[own.places[0], own.members] = elimination.gains()
            for column, candidate in enumerate(own.members.tolist()):
                uses[candidate].append((elimination, column, own))
        is_left = np.isin(np.arange(costs.shape[1]), self._chosen)
        order = []
        for _ in self._chosen:
            self._context.poll()
            (left,) = is_left.nonzero()
            cheapest = int(left[costs.sum(axis=0)[left].argmin()])
            for elimination, column, own in uses[cheapest]:
                elimination.choose(column)
                costs[own.places[0], own.members] = elimination.gains()
            is_left[cheapest] = False
            order.append(cheapest)
        return order

    def model(self, n_vectors: int) -> Model:
        """With the first vectors that were chosen. Its sigmoids are still the original's."""
        model = self._model
        assert model.vectors is not None
        assert model.support is not None
        coef = np.zeros(self._gains.shape)
        moves = []
        for problem in self._problems:
            self._context.poll()
            n_own = bisect.bisect_left(problem.steps, n_vectors)
            columns, solution = problem.selection.solution(n_own)
            own = problem.candidates.only(columns)
            coef[own.places, own.members] = solution.T
            moves.append(problem.means[-solution.shape[1] :] - problem.means[columns] @ solution)
        chosen = np.sort(self._chosen[:n_vectors]).astype(np.intp)
        kept = self._candidates[chosen]
        n_support = None
        if model.n_support is not None:
            n_support = np.bincount(self._labels[chosen], minlength=len(model.n_support))
        return model._replace(
            vectors=model.vectors[kept],
            coef=coef.take(chosen, axis=1),
            intercept=model.intercept + np.concatenate(moves),
            support=model.support[kept],
            n_support=n_support,
        )


def imitating_sigmoids(model: Model, original: Outputs, outputs: Outputs) -> Floats:
    """The sigmoids of `outputs` that come nearest to the probabilities which the model gives to its
    own. Each row counts for both classes of a pair, by those probabilities."""
    assert model.sigmoids is not None
    sigmoids = model.sigmoids.copy()
    for sigmoid, rows in zip(sigmoids, _parts(model, original.labels), strict=True):
        n_rows = len(rows.members)
        if n_rows:
            first = scipy.special.expit(-(sigmoid[0] * rows.of(original.values)[0] + sigmoid[1]))
            counts = _SOFT_COUNT * np.concatenate([first, 1 - first])
            values = np.tile(rows.of(outputs.values)[0], 2)[None]
            (fitted,) = fit_sigmoids(values, counts, np.arange(3) * n_rows, 1)
            if fitted[0] < 0:  # a flat one says that these rows are too few
                sigmoid[:] = fitted
    return sigmoids

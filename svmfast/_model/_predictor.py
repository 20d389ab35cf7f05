"""Prediction: a Model's decision values, labels and probabilities, a batch of rows at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._check import require_finite
from svmfast._data._soundness import all_finite
from svmfast._data._table import as_table, is_contiguous
from svmfast._kernel._operator import KernelOperator
from svmfast._model import _calibration, _pairwise
from svmfast._model._model import Model, reordered_pairs
from svmfast._model._plain_weights import largest_outputs, plain_decision
from svmfast._model._sums import Sum, sum_of
from svmfast._parallel._context import Context
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import pieces
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices, Table

# Numbers in a batch of rows and its outputs. It bounds memory and keeps the batch in cache.
_BATCH_SIZE = 2**20
# However wide the rows or many the outputs, a batch may fill a few tiles if this much holds it.
_TILE_ROWS = 128
_LARGE_BATCH_SIZE = 2**22
# Scalar operations that sums outside the tiles may do between two chances for Ctrl-C.
_BATCH_WORK = 2e8
# Entries of a precomputed kernel matrix that are computed or converted at a time.
_BLOCK_SIZE = 2**21

# A Predictor's work on one batch. The result has a row or an entry for each sample.
Step = Callable[["Predictor", Table, Context], Any]


class OperatorRows(NamedTuple):
    """The samples K[rows] of a precomputed kernel. Only the columns that count are computed."""

    K: KernelOperator
    rows: Indices


class Predictor:
    """For samples of `n_features` columns. Several threads may use an instance at once.

    X is what `as_samples` gives with the same `in_place`. So by default it is an array of any
    dtype and order, whose entries are converted and checked here, or CSR. For a precomputed kernel
    it may also be OperatorRows.

    Derived arrays are made from the model on first use, with the threads of `context`.
    """

    def __init__(
        self, model: Model, n_features: int, context: Context, in_place: bool = True
    ) -> None:
        self.model = model
        self.n_features = n_features
        self._context = context
        self._in_place = in_place
        self._is_plain = model.has_plain_weights()

    def decision(self, X: Any, context: Context) -> Floats:
        """The model's outputs, as samples x outputs."""
        if self._is_plain and not isinstance(X, OperatorRows):
            return plain_decision(X, self.model.coef, self.model.intercept, context.n_threads)
        decision: Floats = self._by_batches(Predictor._decision, X, context)
        return decision

    def labels(self, X: Any, context: Context, break_ties: bool = False) -> Indices:
        """The number of each sample's class.

        Class pairs vote, or with `break_ties` the highest of `class_scores` wins. Without pairs,
        the largest output wins, and a lone output gives 1 where it is positive, else 0.
        """
        if self._is_plain and not isinstance(X, OperatorRows):
            return largest_outputs(self.decision(X, context))
        if self.model.n_support is None:
            step = Predictor._largest_outputs
        elif break_ties and len(self.model.n_support) > 2:
            step = Predictor._highest_scores
        else:
            step = Predictor._winners
        labels: Indices = self._by_batches(step, X, context)
        return labels

    def class_scores(self, X: Any, context: Context) -> Floats:
        """Each class's votes, plus a fraction that grows with the outputs of its pairs."""
        scores: Floats = self._by_batches(Predictor._class_scores, X, context)
        return scores

    def probabilities(self, X: Any, context: Context) -> Floats:
        """Samples x classes, for a model with sigmoids."""
        probabilities: Floats = self._by_batches(Predictor._probabilities, X, context)
        return probabilities

    # Cutting X into batches

    @cached_property
    def _precomputed(self) -> bool:
        return self.model.kernel.kind.precomputed

    def _by_batches(self, step: Step, X: Any, context: Context) -> Any:
        if self._precomputed and not _is_table(X):
            return self._by_blocks(step, X, context)
        n_rows = X.shape[0]
        n_batches = 1 if n_rows == 1 else math.ceil(n_rows / self._batch_rows(X))
        if n_batches > 1:
            batches = pieces(n_rows, math.ceil(n_rows / n_batches))
            return _joined(n_rows, ((rows, self._run(step, X[rows], context)) for rows in batches))
        return np.ascontiguousarray(self._run(step, X, context))

    def _run(self, step: Step, batch: Any, context: Context) -> Any:
        if self._in_place and not self._precomputed:  # PrecomputedSum checks its own input
            batch = as_table(batch)
            require_finite(batch, "X", context.n_threads)
        return step(self, batch, context)

    def _batch_rows(self, X: Any) -> int:
        n_numbers, work = self._sum.row_costs(X)
        n_numbers += len(self.model.intercept) + 8
        n_rows = max(_BATCH_SIZE / n_numbers, min(_TILE_ROWS, _LARGE_BATCH_SIZE / n_numbers))
        return max(1, int(min(n_rows, _BATCH_WORK / (1 + work))))

    def _by_blocks(self, step: Step, X: Any, context: Context) -> Any:
        """For a kernel matrix that must first be computed or converted."""
        columns, predictor = self._on_used_columns
        n_rows = len(X.rows) if isinstance(X, OperatorRows) else len(X)
        parts = (
            (rows, predictor._by_batches(step, _block(X, rows, columns), context))
            for rows in pieces(n_rows, _BLOCK_SIZE / len(columns))
        )
        return _joined(n_rows, parts)

    @cached_property
    def _on_used_columns(self) -> tuple[Indices, "Predictor"]:
        """The columns of a kernel matrix that count, and a Predictor that takes only those. They
        keep their order, and so do the sums over them."""
        model = self.model
        if model.support is None:
            columns = np.arange(self.n_features)
        else:
            columns = np.sort(model.support)
            model = model._replace(support=np.searchsorted(columns, model.support))
        if not len(columns):
            columns = np.zeros(1, np.intp)  # no array of samples may be empty
        return columns.astype(np.int32), Predictor(model, len(columns), self._context)

    # The work on one batch

    @cached_property
    def _sum(self) -> Sum:
        return sum_of(self.model, self.n_features, self._context)

    @cached_property
    def _intercept(self) -> Floats:
        return self.model.intercept[:, None]

    @cached_property
    def _n_classes(self) -> int:
        return 2 if self.model.n_support is None else len(self.model.n_support)

    def _outputs(self, batch: Table, context: Context) -> Floats:
        """Outputs x samples, in float64."""
        outputs = self._sum(batch, context)
        outputs += self._intercept
        if not all_finite(outputs.ravel("K"), 1):
            raise ValueError("The kernel overflows float64 on this X. Is it scaled as in fit?")
        return outputs

    def _decision(self, batch: Table, context: Context) -> Floats:
        return self._outputs(batch, context).T

    def _largest_outputs(self, batch: Table, context: Context) -> Indices:
        if len(self.model.intercept) == 1:
            return 1 - self._winners(batch, context)  # as a pair, which is positive for class 0
        labels: Indices = self._outputs(batch, context).argmax(axis=0)
        return labels

    def _class_scores(self, batch: Table, context: Context) -> Floats:
        return _pairwise.one_vs_rest(self._outputs(batch, context), self._n_classes)

    def _highest_scores(self, batch: Table, context: Context) -> Indices:
        labels: Indices = self._class_scores(batch, context).argmax(axis=1)
        return labels

    def _winners(self, batch: Table, context: Context) -> Indices:
        """Rows vote in float32, and again in float64 where rounding could change the result."""
        estimate = self._sum.estimate(batch, context)
        if estimate is None:
            return self._float64_winners(batch, context)
        np.add(estimate.values, self._intercept, out=estimate.values)
        winners = self._vote(estimate.values, estimate.sample_error, estimate.output_error, context)
        doubtful = np.flatnonzero(winners < 0)
        if len(doubtful):
            winners[doubtful] = self._float64_winners(batch[doubtful], context)
        return winners

    def _float64_winners(self, batch: Table, context: Context) -> Indices:
        outputs = self._outputs(batch, context)
        n_outputs, n_rows = outputs.shape
        if self._n_classes == 2 and self.model.label_order is None:  # one vote needs no count
            winners: Indices = (outputs[0] <= 0).astype(np.intp)
            return winners
        return self._vote(outputs, np.zeros(n_rows), np.zeros(n_outputs), context)

    def _vote(
        self, outputs: Floats, sample_error: Floats, output_error: Floats, context: Context
    ) -> Indices:
        """The class with most votes, or -1 where the errors could change it."""
        n_classes = self._n_classes
        n_threads = threads_for_pass(outputs.size, context.n_threads)
        order = self.model.label_order
        if order is None:
            return _pairwise.winners(outputs, n_classes, sample_error, output_error, n_threads)
        pairs, signs = reordered_pairs(order)
        outputs = outputs[pairs] * signs[:, None]
        places = _pairwise.winners(outputs, n_classes, sample_error, output_error[pairs], n_threads)
        return np.where(places < 0, places, order[places])

    def _probabilities(self, batch: Table, context: Context) -> Floats:
        model = self.model
        assert model.sigmoids is not None
        assert model.n_support is not None
        log_odds = self._outputs(batch, context)
        log_odds *= model.sigmoids[:, :1]
        log_odds += model.sigmoids[:, 1:]
        if model.label_order is not None:
            pairs, signs = reordered_pairs(model.label_order)
            log_odds = log_odds[pairs] * signs[:, None]
        with np.errstate(over="ignore", under="ignore"):
            odds = np.exp(log_odds, out=log_odds)
        n_threads = threads_for_pass(odds.size, context.n_threads)
        probabilities = _calibration.couple(odds, len(model.n_support), n_threads)
        if model.label_order is None:
            return probabilities
        return probabilities[:, np.argsort(model.label_order)]


def _is_table(X: Any) -> bool:
    """Whether a kernel matrix can be read as it is."""
    if isinstance(X, np.ndarray):
        return is_contiguous(X, np.float64)
    return not isinstance(X, OperatorRows)


def _block(X: Any, rows: slice, columns: Indices) -> Floats:
    if isinstance(X, OperatorRows):
        return X.K.block(X.rows[rows], columns)
    require_finite(X[rows])
    return np.ascontiguousarray(X[rows][:, columns], np.float64)


def _joined(n_rows: int, parts: Iterator[tuple[slice, Any]]) -> Any:
    """One array from the results of some rows at a time."""
    result = None
    for rows, part in parts:
        if result is None:
            result = np.empty((n_rows, *part.shape[1:]), part.dtype)
        result[rows] = part
    return result

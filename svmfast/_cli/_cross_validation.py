"""The folds of `svmfast train -v` and `grid`. All their fits share the samples and their kernel."""

import itertools
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmfast._cli._summary import ONE_CLASS_LINES, Fit, fit_lines
from svmfast._cli._trainer import Trainer
from svmfast._cli._training_data import ALL_ROWS
from svmfast._cli._warnings import solve_warnings
from svmfast._dual._fit import fit_each_C
from svmfast._dual._fold_sets import Fold, pose_target
from svmfast._dual._folds import FoldSolver
from svmfast._dual._formulations import Parameters
from svmfast._dual._path import CPath
from svmfast._dual._shared import SharedSamples
from svmfast._kernel._kernels import KINDS
from svmfast._model._model import Model, reordered_pairs
from svmfast._model._pairwise import winners
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._parallel._tasks import run_team
from svmfast._types import Floats, Indices, Poll

# Training rows, and decision values, of the folds that are solved at once.
_BATCH_ROWS = 2**19
_BATCH_VALUES = 2**22


class CrossValidation:
    """`folds` has the rows that each holds out."""

    def __init__(self, trainer: Trainer, folds: list[Indices]) -> None:
        self._trainer = trainer
        self._data = trainer.data
        self._folds = folds
        self._context = trainer.data.context._replace(verbose=False)
        self._parameters = trainer.parameters(ALL_ROWS)

    def _shared(self, n_fits: int) -> SharedSamples:
        samples = self._trainer.samples(self._context)
        return SharedSamples(samples, self._parameters.kernel, n_fits, self._context)

    def predictions(self, summarize: bool) -> tuple[Floats, list[str]]:
        """Each row's prediction from the other folds, and with `summarize` svm-train's lines."""
        data = self._data
        shared = self._shared(len(self._folds))
        has_sigmoids = self._parameters.random_state is not None
        needs_models = summarize or has_sigmoids or data.task == "novelty" or len(data.classes) == 1
        found = itertools.repeat(None) if needs_models else self._without_models(shared)
        predicted = np.empty(len(data.y))
        lines: list[str] = []
        for held_out, own in zip(data.with_progress_bar(self._folds, "fold"), found, strict=False):
            if own is None:
                own, own_lines = self._by_model(shared, held_out, summarize)
                lines += own_lines
            predicted[held_out] = own
        return predicted, lines

    def _without_models(self, shared: SharedSamples) -> Iterator[Floats | None]:
        """Each fold's predictions, or None if it needs a model. Folds may start from another."""
        data = self._data
        parameters = self._parameters
        solver = FoldSolver(shared, parameters, self._context)
        targets = self._trainer.targets(ALL_ROWS, parameters)
        target = pose_target(targets, parameters)
        n_classes = len(data.classes)
        n_values = max(n_classes * (n_classes - 1) // 2, 1) * len(self._folds[0])
        size = min(_BATCH_ROWS / len(data.y), _BATCH_VALUES / n_values)
        for batch in pieces(len(self._folds), size):
            folds = {}
            for number, held_out in enumerate(self._folds[batch]):
                rows = data.rows_outside(held_out)
                train = rows[targets.weights[rows] > 0]
                is_plain = len(train) and self._trainer.parameters(rows) == parameters
                if is_plain and n_values <= _BATCH_VALUES:
                    folds[number] = Fold(target, train, held_out.astype(np.int64))
            values = solver.test_values(list(folds.values())) if folds else []
            by_number = dict(zip(folds, values, strict=True))
            for number in range(batch.stop - batch.start):
                outputs = by_number.get(number)
                yield None if outputs is None else self._from_outputs(outputs)

    def _from_outputs(self, outputs: Floats) -> Any:
        data = self._data
        if data.task == "regression":
            return outputs[0]
        order = np.argsort(data.ranks)  # which settles tied votes
        pairs, signs = reordered_pairs(order)
        n_pairs, n_rows = outputs.shape
        votes = np.ascontiguousarray(outputs[pairs] * signs[:, None])
        places = winners(votes, len(order), np.zeros(n_rows), np.zeros(n_pairs), 1)
        return data.classes[order[places]]

    def _by_model(
        self, shared: SharedSamples, held_out: Indices, summarize: bool
    ) -> tuple[Any, list[str]]:
        data = self._data
        trainer = self._trainer
        rows = data.rows_outside(held_out)
        _, present = data.targets_of(rows)
        if len(present) == 1:
            return data.classes[present], list(ONE_CLASS_LINES) if summarize else []
        parameters = trainer.parameters(rows)
        targets = trainer.targets(rows, parameters)
        training_set = shared.training_set(rows, targets, parameters, self._context)
        ((model, report),) = fit_each_C(training_set, parameters, [parameters.C])
        for message in solve_warnings(parameters, model, report):
            warnings.warn(message, stacklevel=1)
        predicted = self._predicted(model, present, held_out, self._context)
        if not summarize:
            return predicted, []
        assert model.support is not None
        X = trainer.X[np.ix_(rows, rows)] if model.vectors is None else trainer.X[rows]
        model = model._replace(support=np.searchsorted(rows, model.support))
        fit = Fit(X, targets, parameters, self._context, model, report)
        return predicted, fit_lines(fit, data.order_of(present))

    def _predicted(self, model: Model, present: Indices, rows: Indices, context: Context) -> Any:
        """`present` are the model's classes."""
        data = self._data
        X = self._trainer.X[rows]
        order = data.order_of(present)
        predictor = Predictor(
            model._replace(label_order=order), X.shape[1], context, in_place=False
        )
        if data.task == "regression":
            return predictor.decision(X, context)[:, 0]
        if order is None:
            return np.where(predictor.labels(X, context), 1.0, -1.0)
        if model.sigmoids is None:
            return data.classes[present[predictor.labels(X, context)]]
        likeliest = order[predictor.probabilities(X, context)[:, order].argmax(axis=1)]
        return data.classes[present[likeliest]]

    def grid_scores(
        self, Cs: list[float] | None, gammas: list[float] | None, epsilons: list[float] | None
    ) -> Floats:
        """Cs x gammas x epsilons, as `_scores.score` counts. None stands for the option's value.

        A task is a path of C on one fold, and the tasks run side by side.
        """
        data = self._data
        parameters = self._parameters
        Cs = Cs or [parameters.C]
        all_gammas: list[Any] = gammas or [parameters.gamma]
        has_gamma = "gamma" in KINDS[parameters.kernel].parameters
        fitted_gammas = all_gammas if has_gamma else all_gammas[:1]
        all_epsilons = epsilons or [parameters.epsilon]
        totals = np.empty((len(fitted_gammas), len(all_epsilons), len(self._folds), len(Cs)))
        places = list(np.ndindex(totals.shape[:3]))
        shared = self._shared(totals.size)
        n_workers = min(self._context.n_threads, len(places))
        tasks = iter(data.with_progress_bar(places, "path"))
        lock = threading.Lock()
        n_short: list[int] = []

        def work(poll: Poll) -> None:
            n_threads = self._context.n_threads // n_workers
            context = Context(n_threads, self._context.cache_bytes / n_workers, poll=poll)
            while True:
                with lock:
                    place = next(tasks, None)
                if place is None:
                    return
                i, j, fold = place
                point = parameters._replace(gamma=fitted_gammas[i], epsilon=all_epsilons[j])
                totals[place], count = self._path(shared, self._folds[fold], Cs, point, context)
                n_short.append(count)

        run_team(work, n_workers)
        if sum(n_short):
            warnings.warn(
                f"{sum(n_short)} of {totals.size} fits stopped short of -e, so their scores may be "
                "off. Scale the features, or leave out the largest C and gamma.",
                stacklevel=1,
            )
        means = totals.sum(axis=2).transpose(2, 0, 1) / len(data.y)
        scores = means if data.task == "regression" else means * 100
        return np.broadcast_to(scores, (len(Cs), len(all_gammas), len(all_epsilons)))

    def _path(
        self,
        shared: SharedSamples,
        held_out: Indices,
        Cs: list[float],
        parameters: Parameters,
        context: Context,
    ) -> tuple[list[float], int]:
        """For each C, the fold's squared errors or right labels in all. And the number of fits that
        did not converge."""
        data = self._data
        y = data.y[held_out]
        rows = data.rows_outside(held_out)
        _, present = data.targets_of(rows)
        if len(present) == 1:
            return [float(np.count_nonzero(y == data.classes[present]))] * len(Cs), 0
        targets = self._trainer.targets(rows, parameters)
        ascending = sorted(set(Cs))
        path = CPath(shared.training_set(rows, targets, parameters, context), parameters, ascending)
        totals = {}
        n_short = 0
        for C in ascending:
            context.poll()
            model, report = path.fit(C)
            n_short += bool(report.outcome)
            predicted = self._predicted(model, present, held_out, context)
            with np.errstate(over="ignore"):
                each = np.square(predicted - y) if data.task == "regression" else predicted == y
                totals[C] = float(each.sum())
        return [totals[C] for C in Cs], n_short

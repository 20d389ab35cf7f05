"""Fitting rows of a data file as the options of `svmfast linear` say."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from svmfast._cli._advice import SCALE, useless_message
from svmfast._cli._arguments import Arguments, UsageError, checked_values
from svmfast._cli._linear_predictor import LinearPredictor
from svmfast._cli._training_data import ALL_ROWS, TrainingData
from svmfast._io._data_file import renumber_from_index_one
from svmfast._io._linear_model_file import SOLVERS, LinearModelFile, Solver, check_size, linear_file
from svmfast._linear._fit import Report, fit
from svmfast._linear._pose import with_class_weights
from svmfast._linear._problem import Parameters
from svmfast._linear._warm_start import Start
from svmfast._model._model import Model
from svmfast._model._useless import Training, why_useless
from svmfast._types import Floats, Indices

# The duality gap to stop at is that of LinearSVC. LIBLINEAR's -e bounds gradients, and its usual
# values, such as 0.1, would be loose as gaps.
_DEFAULT_GAP = 1e-4
_LARGEST_GAP = 1e-3
# Ten times that of LinearSVC, since no option raises it.
_MAX_ITER = 10_000


class LinearFit(NamedTuple):
    file: LinearModelFile
    model: Model
    report: Report


class LinearTrainer:
    """Fits all the rows, or folds of them. Column j of `X` is index j + 1."""

    def __init__(self, arguments: Arguments) -> None:
        self.solver = _solver(arguments)
        is_regression = self.solver.task == "regression"
        values = checked_values(arguments, ["C", "epsilon"] if is_regression else ["C"])
        if values["C"] == np.inf:
            raise UsageError("-c must be finite")
        if arguments.frees_bias and (arguments.bias != 1 or self.solver.is_dual):
            raise UsageError("-R needs -B 1, and -s 2, 5 or 11")
        self.parameters = Parameters(
            squared=self.solver.is_squared,
            tol=min(arguments.tol, _LARGEST_GAP) if "-e" in arguments.flags else _DEFAULT_GAP,
            max_iter=_MAX_ITER,
            l1=self.solver.l1,
            joint=self.solver.is_joint,
            bias=max(arguments.bias, 0.0),
            free_intercept=arguments.frees_bias,
            **values,
        )
        self._bias = arguments.bias
        self.data = TrainingData(arguments, self.solver.task, "-s 11, 12 or 13")
        self._n_features = self.data.rows.X.shape[1] - 1
        n_classes = len(self.data.classes)
        check_size(self._n_features, n_classes if n_classes > 2 else 1)
        self.X = renumber_from_index_one(self.data.rows).without_zeros()

    def fit(
        self, rows: Indices | slice, parameters: Parameters, start: Start | None = None
    ) -> LinearFit:
        data = self.data
        y, present = data.targets_of(rows)
        if len(present):
            factors = data.class_weights()[present]
            by_class = dict(enumerate(factors.tolist())) if (factors != 1).any() else None
            parameters = parameters._replace(classes=np.arange(len(present)), class_weight=by_class)
        X: Any = self.X[rows]
        # Other fits ask no more of CSR than ours has, and so need no SciPy.
        if parameters.joint or parameters.free_intercept:
            X = X.table()
        context = data.context if rows is ALL_ROWS else data.context._replace(verbose=False)
        model, report = fit(X, y, np.ones(len(y)), parameters, context, start)
        coef = model.coef[:, : self._n_features]
        order = np.argsort(data.ranks[present])
        labels = data.classes[present]
        file = linear_file(self.solver, coef, model.intercept, self._bias, labels, order)
        if report.gaps.max() > parameters.tol:
            # Folds give no figure, so that all their warnings are one.
            figure = f"is {report.gaps.max():.3g}," if rows is ALL_ROWS else "of a fold is"
            message = f"The duality gap {figure} above -e {parameters.tol:g}. {SCALE}, or lower -c."
            warnings.warn(message, stacklevel=1)
        elif rows is ALL_ROWS and (doubt := self._doubt(parameters, model, report)):
            warnings.warn(doubt, stacklevel=1)
        return LinearFit(file, model, report)

    def _doubt(self, parameters: Parameters, model: Model, report: Report) -> str | None:
        """What is amiss with a fit of all rows that has converged."""
        if report.is_spoilt_by_intercept:
            return (
                "The weight of -B's feature is penalised like the others, and here that spoils the "
                f"fit: the data lies far from the origin. {SCALE}, raise -B, or use -B 1 -R."
            )
        if parameters.C != Arguments.C or parameters.epsilon not in (0, Arguments.epsilon):
            return None  # whoever chose them needs no hint that they matter
        data = self.data
        weights = with_class_weights(data.targets, np.ones(len(data.y)), parameters)
        training = Training(self.X, data.targets, weights, len(data.classes))
        found = why_useless(
            model, training, report.training_error, parameters.epsilon, data.context
        )
        if found is None:
            return None
        message = useless_message(*found, parameters.epsilon)
        return message if parameters.bias else f"{message} It has no intercept without -B 1."

    def predictions(self, file: LinearModelFile, rows: Indices) -> Floats:
        return LinearPredictor(file, self.X[rows], self.data.context).predict(False)[0]

    def summary(self, fitted: LinearFit, rows: Indices | slice) -> Iterator[str]:
        """A block for each problem, as LIBLINEAR prints for its dual solvers and for -s 5."""
        file = fitted.file
        weights = np.vstack([file.weights, file.bias_weights]) if file.bias >= 0 else file.weights
        penalties = np.abs(weights) if self.solver.l1 else np.square(weights) / 2
        if self.parameters.free_intercept:
            penalties[-1] = 0
        losses = self.parameters.C * self._losses(file, rows)
        objectives = losses + (penalties.sum() if self.solver.is_joint else penalties.sum(axis=0))
        for objective, column in zip(objectives, weights.T, strict=False):
            yield f"optimization finished, #iter = {fitted.report.n_iter}"
            yield f"Objective value = {-objective if self.solver.is_dual else objective:f}"
            if self.solver.l1:
                yield f"#nonzeros/#features = {np.count_nonzero(column)}/{len(column)}"

    def _losses(self, file: LinearModelFile, rows: Indices | slice) -> Floats:
        """Of each problem, with the weights of -wLABEL."""
        data = self.data
        scores = LinearPredictor(file, self.X[rows], data.context).decision_values()
        y = data.y[rows][:, None]
        factors: Any = 1.0
        if file.task == "regression":
            shortfalls = np.abs(scores - y) - self.parameters.epsilon
        else:
            is_own = y == file.labels[: scores.shape[1]]
            factors = data.class_weights()[data.targets[rows]][:, None]
            if self.solver.is_joint:
                best_rival = np.where(is_own, -np.inf, scores).max(axis=1)
                shortfalls = (1 + best_rival - scores[is_own])[:, None]
            else:
                shortfalls = 1 - np.where(is_own, scores, -scores)
                if len(file.labels) > 2:  # the rest keep plain C
                    factors = np.where(is_own, factors, 1)
        losses = shortfalls.clip(min=0) ** (2 if self.solver.is_squared else 1)
        totals: Floats = (factors * losses).sum(axis=0)
        return totals


def _solver(arguments: Arguments) -> Solver:
    number = arguments.solver
    solver = SOLVERS.get(number)
    if solver is None or solver.loss in ("logistic", "one_class"):
        if solver is None:
            what = "no solver of LIBLINEAR's"
        elif solver.loss == "logistic":
            what = "logistic regression, which svmfast does not fit"
        else:
            what = "a one-class SVM, which 'svmfast train -s 2 -t 0' fits"
        raise UsageError(f"-s must be 1 to 5, or 11 to 13; {number} is {what}")
    return solver

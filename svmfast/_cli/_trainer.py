"""Fitting rows of a data file as the options of `svmfast train` say."""

import itertools
import warnings
from dataclasses import replace

import numpy as np

from svmfast._cli._arguments import Arguments, checked_values
from svmfast._cli._file_predictors import KernelPredictor
from svmfast._cli._scores import score
from svmfast._cli._summary import Fit, fit_lines
from svmfast._cli._training_data import ALL_ROWS, SEED, TrainingData
from svmfast._cli._warnings import fit_warnings
from svmfast._data._gram_check import asymmetry, warn_if_asymmetric
from svmfast._dual._fit import fit
from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets, largest_nu, make_targets
from svmfast._io._conversion import checked_file, reordered, to_file
from svmfast._io._csr import CSR
from svmfast._io._data_file import serial_numbers
from svmfast._io._model_file import KERNELS, SVM_TYPES, ModelFile
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._operator import KernelOperator, PrecomputedOperator
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table

_ONE_CLASS_LINES = ("WARNING: training data in only one class.", "Total nSV = 0")


class Trainer:
    """Fits all the rows, or folds of them. A fit gives a ModelFile, and with `summarize` the lines
    that svm-train prints for it."""

    def __init__(self, arguments: Arguments) -> None:
        self._svm_type = SVM_TYPES[arguments.svm_type]
        self._kernel = list(KERNELS)[arguments.kernel_type]
        self._is_precomputed = KINDS[self._kernel].precomputed
        self.data = TrainingData(arguments, FORMULATIONS[self._svm_type].task, "-s 3 or -s 4")
        highest_index = self.data.rows.X.shape[1] - 1
        if arguments.gamma == 0 and highest_index > 0:
            arguments = replace(arguments, gamma=1 / highest_index)
        self._arguments = arguments
        if self._is_precomputed:
            self._serials = serial_numbers(self.data.rows, highest_index).astype(np.intp)

    def fit_all(self, summarize: bool) -> tuple[ModelFile, list[str]]:
        return self._fit_file(ALL_ROWS, summarize)

    def cross_validate(self, folds: list[Indices], summarize: bool) -> tuple[Floats, list[str]]:
        """Each row's prediction from the other folds."""
        data = self.data
        predicted = np.empty(len(data.y))
        lines = []
        for held_out in data.with_progress_bar(folds, "fold"):
            file, fold_lines = self._fit_file(data.rows_outside(held_out), summarize)
            lines += fold_lines
            predictor = KernelPredictor(file, data.rows.X[held_out], data.context)
            predicted[held_out], _ = predictor.predict(bool(self._arguments.probability))
        return predicted, lines

    def grid_scores(
        self,
        folds: list[Indices],
        Cs: list[float] | None,
        gammas: list[float] | None,
        epsilons: list[float] | None,
    ) -> Floats:
        """Cs x gammas x epsilons. None stands for the option's own value."""
        data = self.data
        own = self._arguments
        axes = Cs or [own.C], gammas or [own.gamma], epsilons or [own.epsilon]
        scores = []
        for C, gamma, epsilon in itertools.product(*axes):
            self._arguments = replace(own, C=C, gamma=gamma, epsilon=epsilon)
            scores.append(score(self.cross_validate(folds, False)[0], data.y, data.task))
        self._arguments = own
        return np.array(scores)

    def samples(self, rows: Indices | slice) -> Table:
        """These rows as a fit takes them: as samples, or as their square kernel matrix."""
        X = self.data.rows.X[rows]
        return X.columns(self._serials[rows]) if self._is_precomputed else X.table()

    def parameters(self, rows: Indices | slice) -> Parameters:
        """Options that this model has no use for stay out, whatever their values."""
        arguments = self._arguments
        names = FORMULATIONS[self._svm_type].parameters + KINDS[self._kernel].parameters
        parameters = Parameters(
            self._svm_type,
            self._kernel,
            tol=arguments.tol,
            shrinking=bool(arguments.shrinking),
            **checked_values(arguments, names),
        )
        if self.data.task != "classification":
            return parameters
        if arguments.probability:
            parameters = parameters._replace(random_state=np.random.RandomState(SEED))
        if "nu" in names and arguments.nu <= self._largest_nu(ALL_ROWS):
            # A fold may be a little less even than the whole.
            parameters = parameters._replace(nu=min(arguments.nu, self._largest_nu(rows)))
        return parameters

    def _largest_nu(self, rows: Indices | slice) -> float:
        targets, present = self.data.targets_of(rows)
        totals = np.bincount(targets) * self.data.class_weights()[present]
        totals = totals[totals > 0]
        if not len(totals):
            return 1.0
        return largest_nu(float(totals.min()), float(totals.max()))

    def _fit_file(self, rows: Indices | slice, summarize: bool) -> tuple[ModelFile, list[str]]:
        """The fit of all rows is the one that is saved, and that shows its own progress."""
        data = self.data
        parameters = self.parameters(rows)
        _, present = data.targets_of(rows)
        if len(present) == 1:
            lines = list(_ONE_CLASS_LINES) if summarize else []
            return self._constant_file(data.classes[present]), lines
        order = np.argsort(data.ranks[present]) if len(present) else None

        context = data.context if rows is ALL_ROWS else data.context._replace(verbose=False)
        fitted = self._fit(rows, parameters, context)
        for message in fit_warnings(fitted):
            warnings.warn(message, stacklevel=1)
        file = to_file(fitted.model, data.classes[present], zero_based=True)
        if rows is ALL_ROWS:
            file = checked_file(file, fitted.model, zero_based=True)
        if order is not None:
            file = reordered(file, order)
        if self._is_precomputed:  # from places among these rows to the file's numbers
            serials = self._serials[rows][file.vectors.data.astype(np.intp) - 1]
            file = file._replace(vectors=CSR.of(serials[:, None].astype(np.float64)))
        return file, fit_lines(fitted, order) if summarize else []

    def _fit(self, rows: Indices | slice, parameters: Parameters, context: Context) -> Fit:
        targets = self._targets(rows, parameters)
        X = self.samples(rows)
        samples: Table | KernelOperator = X
        if self._is_precomputed:
            amount = asymmetry(X, context.n_threads)
            warn_if_asymmetric(amount, "the fit has no optimum", stacklevel=1)
            samples = PrecomputedOperator(X, context)
        model, report = fit(samples, targets, parameters, context)
        return Fit(X, targets, parameters, context, model, report)

    def _targets(self, rows: Indices | slice, parameters: Parameters) -> Targets:
        y, present = self.data.targets_of(rows)
        ones = np.ones(len(y))
        if self.data.task != "classification":
            return make_targets(parameters, y if self.data.task == "regression" else None, ones)
        factors = self.data.class_weights()[present]
        return make_targets(parameters, y.astype(np.int16), ones, factors)

    def _constant_file(self, labels: Indices) -> ModelFile:
        """LIBSVM's model for data of one class, which has no pair to fit."""
        arguments = self._arguments
        sigmoids = np.empty(0) if arguments.probability else None
        return ModelFile(
            self._svm_type,
            Kernel(self._kernel, arguments.gamma, arguments.degree, arguments.coef0),
            rho=np.empty(0),
            coef=np.empty((0, 0)),
            vectors=CSR.empty(0),
            labels=labels,
            n_support=np.zeros(1, np.int64),
            prob_a=sigmoids,
            prob_b=sigmoids,
        )

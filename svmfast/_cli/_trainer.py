"""Fitting rows of a data file as the options of `svmfast train` say."""

import warnings
from dataclasses import replace

import numpy as np

from svmfast._cli._arguments import Arguments, checked_values
from svmfast._cli._summary import ONE_CLASS_LINES, Fit, fit_lines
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
from svmfast._parallel._lazy import cached_property
from svmfast._types import Indices, Table


class Trainer:
    """Poses fits on all the rows or on a fold, and makes the one of all the rows."""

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

    @cached_property
    def X(self) -> Table:
        """The samples, or their square kernel matrix."""
        X = self.data.rows.X
        return X.columns(self._serials) if self._is_precomputed else X.table()

    def samples(self, context: Context) -> Table | KernelOperator:
        """X as a fit takes it."""
        if not self._is_precomputed:
            return self.X
        amount = asymmetry(self.X, context.n_threads)
        warn_if_asymmetric(amount, "the fit has no optimum", stacklevel=1)
        return PrecomputedOperator(self.X, context)

    def fit_all(self, summarize: bool) -> tuple[ModelFile, list[str]]:
        """And with `summarize`, the lines that svm-train prints."""
        data = self.data
        context = data.context
        parameters = self.parameters(ALL_ROWS)
        if len(data.classes) == 1:
            return self._constant_file(data.classes), list(ONE_CLASS_LINES) if summarize else []
        targets = self.targets(ALL_ROWS, parameters)
        model, report = fit(self.samples(context), targets, parameters, context)
        fitted = Fit(self.X, targets, parameters, context, model, report)
        for message in fit_warnings(fitted):
            warnings.warn(message, stacklevel=1)
        file = checked_file(to_file(model, data.classes, zero_based=True), model, zero_based=True)
        order = data.order_of(np.arange(len(data.classes)))
        if order is not None:
            file = reordered(file, order)
        if self._is_precomputed:  # from places among the rows to the file's numbers
            serials = self._serials[file.vectors.data.astype(np.intp) - 1]
            file = file._replace(vectors=CSR.of(serials[:, None].astype(np.float64)))
        return file, fit_lines(fitted, order) if summarize else []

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

    def targets(self, rows: Indices | slice, parameters: Parameters) -> Targets:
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

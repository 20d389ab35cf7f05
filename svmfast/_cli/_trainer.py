"""Fitting rows of a data file as the options of `svmfast train` say."""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmfast._cli._arguments import Arguments, checked_values
from svmfast._cli._predict import FilePredictor
from svmfast._cli._summary import Fit, fit_lines
from svmfast._cli._warnings import fit_warnings
from svmfast._data._check import MAX_CLASSES, as_table, check_size
from svmfast._data._class_weights import class_weights
from svmfast._data._gram_check import asymmetry, warn_if_asymmetric
from svmfast._dual._fit import fit
from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets, largest_nu, make_targets
from svmfast._io._conversion import checked_file, reordered, to_file
from svmfast._io._data_file import DataRows
from svmfast._io._model_file import KERNELS, SVM_TYPES, ModelFile
from svmfast._io._text import MAX_INT, MIN_INT
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._operator import KernelOperator, PrecomputedOperator
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices, Table

# Like LIBSVM's, a command gives the same folds and probabilities at every run.
_SEED = 0
_ONE_CLASS_LINES = ("WARNING: training data in only one class.", "Total nSV = 0")


class Trainer:
    """Fits all the rows, or folds of them. A fit gives a ModelFile, and with `summarize` the lines
    that svm-train prints for it."""

    def __init__(self, arguments: Arguments, data: DataRows) -> None:
        self.data = data
        self._svm_type = SVM_TYPES[arguments.svm_type]
        self._kernel = list(KERNELS)[arguments.kernel_type]
        self._is_precomputed = KINDS[self._kernel].precomputed
        self.task = FORMULATIONS[self._svm_type].task
        self.context = Context(
            thread_count(arguments.n_threads),
            cache_bytes=arguments.cache_size * 2**20,
            verbose=not arguments.quiet and sys.stderr.isatty(),
        )
        highest_index = data.X.shape[1] - 1
        if arguments.gamma == 0 and highest_index > 0:
            arguments = replace(arguments, gamma=1 / highest_index)
        self._arguments = arguments
        check_size(data.X)
        if self._is_precomputed:
            self._serials = data.serial_numbers(highest_index).astype(np.intp)
        if self.task != "novelty":
            data.require(np.isfinite(data.y), "the label is NaN or infinite")
        if self.task == "classification":
            data.require(
                (data.y % 1 == 0) & (data.y >= MIN_INT) & (data.y <= MAX_INT),
                "a class label must be a 32-bit integer; for regression use -s 3 or -s 4",
            )
            for label in sorted(arguments.weights.keys() - set(data.y.tolist())):
                warnings.warn(f"class label {label} specified in weight is not found", stacklevel=1)

    def fit_all(self, summarize: bool) -> tuple[ModelFile, list[str]]:
        return self._fit_file(np.arange(len(self.data.y)), summarize, is_final=True)

    def cross_validate(self, folds: list[Indices], summarize: bool) -> tuple[Floats, list[str]]:
        """Each row's prediction from the other folds."""
        all_rows = np.arange(len(self.data.y))
        predicted = np.empty(len(all_rows))
        lines = []
        for held_out in self._with_progress_bar(folds):
            rows = np.delete(all_rows, held_out)
            file, fold_lines = self._fit_file(rows, summarize, is_final=False)
            lines += fold_lines
            predictor = FilePredictor(file, self.data.X[held_out], self.context)
            predicted[held_out], _ = predictor.predict(bool(self._arguments.probability))
        return predicted, lines

    def requested_folds(self) -> list[Indices]:
        """The folds of -v."""
        if self._arguments.n_folds > len(self.data.y):
            warnings.warn("-v exceeds the number of rows, so each row is a fold", stacklevel=1)
        return self.folds(self._arguments.n_folds)

    def folds(self, n_folds: int) -> list[Indices]:
        """The rows that each holds out. Classes are spread evenly over them."""
        n_rows = len(self.data.y)
        if n_rows < 2:
            raise ValueError(f"{self.data.path}: cross-validation needs at least 2 rows")
        n_folds = min(n_folds, n_rows)
        shuffled = np.random.default_rng(_SEED).permutation(n_rows)
        if self.task == "classification":
            shuffled = shuffled[np.argsort(self.data.y[shuffled], kind="stable")]
        return [shuffled[fold::n_folds] for fold in range(n_folds)]

    def label_ranks(self, labels: Floats | Indices) -> Indices:
        """Each label's place in LIBSVM's order for the whole file, which decides tied votes. It is
        that of first appearance, except that +1 comes before -1."""
        classes, first_rows = np.unique(self.data.y, return_index=True)
        order = np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(first_rows)
        return np.argsort(order)[np.searchsorted(classes, labels)]

    def samples(self, rows: Indices) -> Table:
        """These rows as a fit takes them: as samples, or as their square kernel matrix."""
        X = self.data.X[rows]
        if self._is_precomputed:
            return _dense_columns(X, self._serials[rows])
        return as_table(X)

    def parameters(self, y: Floats) -> Parameters:
        """For rows with these labels. Options that this model has no use for stay out, whatever
        their values."""
        arguments = self._arguments
        names = FORMULATIONS[self._svm_type].parameters + KINDS[self._kernel].parameters
        parameters = Parameters(
            self._svm_type,
            self._kernel,
            tol=arguments.tol,
            shrinking=bool(arguments.shrinking),
            **checked_values(arguments, names),
        )
        if self.task != "classification":
            return parameters
        if arguments.probability:
            parameters = parameters._replace(random_state=np.random.RandomState(_SEED))
        if "nu" in names and arguments.nu <= self._largest_nu(self.data.y):
            # A fold may be a little less even than the whole.
            parameters = parameters._replace(nu=min(arguments.nu, self._largest_nu(y)))
        return parameters

    def class_weight(self, label: float) -> float:
        return self._arguments.weights.get(int(label), 1)

    def _largest_nu(self, y: Floats) -> float:
        classes, sizes = np.unique(y, return_counts=True)
        totals = sizes * [self.class_weight(label) for label in classes]
        totals = totals[totals > 0]
        if not len(totals):
            return 1.0
        return largest_nu(float(totals.min()), float(totals.max()))

    def _with_progress_bar(self, folds: list[Indices]) -> Iterable[Indices]:
        if not self.context.verbose:
            return folds
        from svmfast._parallel._bar import tqdm  # only now, as it is slow to import

        bar: Iterable[Indices] = tqdm(folds, "svmfast", unit="fold")
        return bar

    def _fit_file(
        self, rows: Indices, summarize: bool, is_final: bool
    ) -> tuple[ModelFile, list[str]]:
        """The final fit is the one that is saved, and that shows its own progress."""
        y = self.data.y[rows]
        parameters = self.parameters(y)
        classes = None
        order = None
        if self.task == "classification":
            classes = np.unique(y).astype(np.int64)
            order = np.argsort(self.label_ranks(classes))
            if len(classes) == 1:
                return self._constant_file(classes), list(_ONE_CLASS_LINES) if summarize else []

        context = self.context if is_final else self.context._replace(verbose=False)
        fitted = self._fit(rows, classes, parameters, context)
        for message in fit_warnings(fitted):
            warnings.warn(message, stacklevel=1)
        file = to_file(fitted.model, classes, zero_based=True)
        if is_final:
            file = checked_file(file, fitted.model, zero_based=True)
        if order is not None:
            file = reordered(file, order)
        if self._is_precomputed:  # from places among these rows to the file's numbers
            serials = self._serials[rows][file.vectors.data.astype(np.intp) - 1]
            file = file._replace(vectors=sp.csr_array(serials[:, None].astype(np.float64)))
        return file, fit_lines(fitted, order) if summarize else []

    def _fit(
        self, rows: Indices, classes: Indices | None, parameters: Parameters, context: Context
    ) -> Fit:
        targets = self._targets(self.data.y[rows], classes, parameters)
        X = self.samples(rows)
        samples: Table | KernelOperator = X
        if self._is_precomputed:
            amount = asymmetry(X, context.n_threads)
            warn_if_asymmetric(amount, "the fit has no optimum", stacklevel=1)
            samples = PrecomputedOperator(X, context)
        model, report = fit(samples, targets, parameters, context)
        return Fit(X, targets, parameters, context, model, report)

    def _targets(self, y: Floats, classes: Indices | None, parameters: Parameters) -> Targets:
        ones = np.ones(len(y))
        if classes is None:
            return make_targets(parameters, y if self.task == "regression" else None, ones)
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{self.data.path} has {len(classes):,} classes; svmfast takes at most "
                f"{MAX_CLASSES:,}. For regression use -s 3 or -s 4."
            )
        class_numbers = np.searchsorted(classes, y).astype(np.int16)
        by_label = {label: self.class_weight(label) for label in classes.tolist()}
        factors = class_weights(by_label, classes, class_numbers)
        return make_targets(parameters, class_numbers, ones, factors)

    def _constant_file(self, labels: Indices) -> ModelFile:
        """LIBSVM's model for data of one class, which has no pair to fit."""
        arguments = self._arguments
        sigmoids = np.empty(0) if arguments.probability else None
        return ModelFile(
            self._svm_type,
            Kernel(self._kernel, arguments.gamma, arguments.degree, arguments.coef0),
            rho=np.empty(0),
            coef=np.empty((0, 0)),
            vectors=sp.csr_array((0, 1)),
            labels=labels,
            n_support=np.zeros(1, np.int64),
            prob_a=sigmoids,
            prob_b=sigmoids,
        )


def _dense_columns(X: Table, columns: Indices) -> Floats:
    """X[:, columns] as an array. SciPy's own indexing takes memory for every column of X."""
    wanted, places = np.unique(columns, return_inverse=True)
    found = np.searchsorted(wanted, X.indices).clip(max=len(wanted) - 1)
    values = np.where(wanted[found] == X.indices, X.data, 0)
    dense: Floats = sp.csr_array((values, found, X.indptr), (X.shape[0], len(wanted))).toarray()
    return dense.take(places, axis=1)

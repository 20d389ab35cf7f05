"""`svmfast train` and `svmfast predict`. Each returns the lines to print, once its file is safe."""

import itertools
import math
import os
import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._cli import _summary
from svmfast._cli._arguments import Arguments, UsageError, checked_values
from svmfast._cli._overwrite import check_target
from svmfast._dual._formulations import largest_nu
from svmfast._dual._probability import N_FOLDS
from svmfast._estimators._attributes import public_sign
from svmfast._estimators._twins import ESTIMATORS
from svmfast._interop._libsvm import reordered, to_checked_file, to_estimator, to_model_file
from svmfast._io._data_file import DataRows, read_data
from svmfast._io._density_marks import marks_of, shares_of
from svmfast._io._model_file import (
    CLASSIFIERS,
    KERNELS,
    REGRESSORS,
    SVM_TYPES,
    ModelFile,
    read_model,
    write_model,
)
from svmfast._io._output_file import write_lines
from svmfast._io._text import MAX_INT
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._model._model import reordered_pairs
from svmfast._parallel._bar import tqdm
from svmfast._types import Floats, Indices, Table

# Like LIBSVM's, a command gives the same folds and probabilities at every run.
_SEED = 0
# As in LIBSVM, errors beyond this many standard deviations are left out of SVR's Laplace fit.
_OUTLIER_DEVIATIONS = 5


def train(arguments: Arguments) -> list[str]:
    svm_type, (source, *named) = SVM_TYPES[arguments.svm_type], arguments.files
    target = named[0] if named else os.path.basename(source) + ".model"
    if not arguments.n_folds:
        check_target(target, [source])
    rows = read_data(source)
    training = Training(arguments, rows)
    if arguments.n_folds:
        predicted = training.cross_validate(training.asked_folds(), training.lines)
        scores = _summary.score_lines(predicted, rows.y, svm_type in REGRESSORS, folds=True)
        return (training.lines or []) + scores
    write_model(training.final_model(), target)
    return training.lines or []


def predict(arguments: Arguments) -> list[str]:
    source, model_path, target = arguments.files
    if arguments.probability and arguments.decision_values:
        raise UsageError("-b 1 and --decision-values fill the same columns, so give one of them")
    check_target(target, [source, model_path])
    file = read_model(model_path, zero_based=True)
    lines = []
    regression = file.svm_type in REGRESSORS
    if file.prob_a is None and file.marks is None:
        if arguments.probability:
            raise ValueError(f"{model_path}: the model does not support probability estimates")
    elif not arguments.probability:
        lines.append("Model supports probability estimates, but disabled in prediction.")
    elif regression and file.prob_a is not None:
        lines.append(f"{_summary.LAPLACE}{file.prob_a[0]:g}")
    rows = read_data(source, needs_labels=False)
    try:
        predicted, columns = _apply(file, rows.X, arguments)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    text = (f"{value:.17g}" for value in predicted.tolist())
    if columns is None:
        write_lines(target, text)
    else:
        form = ".17g" if arguments.decision_values else "g"
        rest = ("".join(f" {value:{form}}" for value in row.tolist()) for row in columns)
        if file.svm_type in CLASSIFIERS:
            head = ["labels" + "".join(f" {label}" for label in file.labels)]
        else:
            head = ["label normal outlier"] if arguments.probability else []
        write_lines(target, itertools.chain(head, map(str.__add__, text, rest)))
    if rows.labelled:
        lines += _summary.score_lines(predicted, rows.y, regression, folds=False)
    return [] if arguments.quiet else lines


def _prepared(file: ModelFile, X: Table, arguments: Arguments) -> tuple[Any, Table]:
    """The file's estimator, and a data file's rows as it takes them."""
    model = to_estimator(file, zero_based=True).set_params(n_threads=arguments.n_threads)
    if file.kernel.kind.given:
        needed = model.n_features_in_
        if X.shape[1] <= needed:
            raise ValueError(
                f"the model needs kernel values up to index {needed}, but the highest index is "
                f"{X.shape[1] - 1}"
            )
        X = X[:, 1 : needed + 1]
    return model, X


def _apply(file: ModelFile, X: Table, arguments: Arguments) -> tuple[Floats, Floats | None]:
    """Predictions, and with -b 1 the probabilities of the file's labels, or of 1 and -1. With
    --decision-values, those."""
    model, X = _prepared(file, X, arguments)
    if arguments.decision_values:
        return model.predict(X), _decision_values(file, model, X)
    if arguments.probability and file.marks is not None:
        values = model.decision_function(X)
        return np.where(values > 0, 1.0, -1.0), shares_of(values, file.marks)
    if not (arguments.probability and file.svm_type in CLASSIFIERS):
        return model.predict(X), None
    probabilities = model.predict_proba(X)[:, np.searchsorted(model.classes_, file.labels)]
    return file.labels[probabilities.argmax(axis=1)], probabilities


def _decision_values(file: ModelFile, model: Any, X: Table) -> Floats:
    """As LIBSVM's svm_predict_values gives them: a column for each pair of the file's labels,
    positive for its first. Other models have one column."""
    if file.svm_type not in CLASSIFIERS:
        return np.asarray(getattr(model, "decision_function", model.predict)(X))[:, None]
    values = model.set_params(decision_function_shape="ovo").decision_function(X)
    pairs, signs = reordered_pairs(np.searchsorted(model.classes_, file.labels))
    signs *= public_sign(model._model())
    return np.asarray(values.reshape(len(values), -1)[:, pairs] * signs)


def _label_order(y: Floats) -> Indices:
    """Positions among the sorted labels: by first appearance, except that +1 comes before -1."""
    labels, firsts = np.unique(y, return_index=True)
    return np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)


class Training:
    """Fits models to rows of one file. `lines` gathers what to print, unless it is None."""

    def __init__(self, arguments: Arguments, rows: DataRows) -> None:
        self._X = rows.X
        self._y = rows.y
        self._path = rows.path
        self._type = SVM_TYPES[arguments.svm_type]
        self._kernel = list(KERNELS)[arguments.kernel_type]
        self.shown = not arguments.quiet and sys.stderr.isatty()
        self.lines: list[str] | None = None if arguments.quiet else []
        highest = rows.X.shape[1] - 1
        self._arguments = replace(arguments, gamma=arguments.gamma or (highest and 1 / highest))
        if self._kernel == "precomputed":
            self._columns = rows.serial_numbers(highest).astype(np.intp)
        if self._type != "one_class":
            rows.require(np.isfinite(rows.y), "the label is NaN or infinite")
        if self._type in CLASSIFIERS:
            rows.require(
                (rows.y % 1 == 0) & (rows.y >= -MAX_INT - 1) & (rows.y <= MAX_INT),
                "a class label must be a 32-bit integer; for regression use -s 3 or -s 4",
            )
            for label in sorted(arguments.weights.keys() - set(rows.y.tolist())):
                warnings.warn(f"class label {label} specified in weight is not found", stacklevel=1)

    def final_model(self) -> ModelFile:
        file = self._fit(np.arange(len(self._y)), self.lines, is_final=True)
        if not self._arguments.probability or self._type in CLASSIFIERS:
            return file
        if self._type == "one_class":
            model, X = _prepared(file, self._X, self._arguments)
            return file._replace(marks=marks_of(model.decision_function(X)))
        errors = np.abs(self._y - self.cross_validate(self._folds(N_FOLDS), None))
        scale = errors[errors <= _OUTLIER_DEVIATIONS * math.sqrt(2) * errors.mean()].mean()
        if self.lines is not None:
            self.lines.insert(0, f"{_summary.LAPLACE} {scale:g}")
        return file._replace(prob_a=np.array([scale]))

    def asked_folds(self) -> list[Indices]:
        """The folds of -v."""
        if self._arguments.n_folds > len(self._y):
            warnings.warn("-v exceeds the number of rows, so each row is a fold", stacklevel=1)
        return self._folds(self._arguments.n_folds)

    def _folds(self, n_folds: int) -> list[Indices]:
        """The rows that each holds out. Classes are spread evenly over them."""
        n_rows = len(self._y)
        if n_rows < 2:
            raise ValueError(f"{self._path}: cross-validation needs at least 2 rows")
        n_folds = min(n_folds, n_rows)
        dealt = np.random.default_rng(_SEED).permutation(n_rows)
        if self._type in CLASSIFIERS:
            dealt = dealt[np.argsort(self._y[dealt], kind="stable")]
        return [dealt[fold::n_folds] for fold in range(n_folds)]

    def cross_validate(self, folds: list[Indices], lines: list[str] | None) -> Floats:
        """Each row's prediction from the other folds."""
        n_rows = len(self._y)
        predicted = np.empty(n_rows)
        for held_out in tqdm(folds, "svmfast", unit="fold", disable=not self.shown):
            file = self._fit(np.delete(np.arange(n_rows), held_out), lines, is_final=False)
            predicted[held_out], _ = _apply(file, self._X[held_out], self._arguments)
        return predicted

    def places(self, labels: Floats) -> Indices:
        """Each label's place in the order of the whole file, which decides tied votes."""
        return np.argsort(_label_order(self._y))[np.searchsorted(np.unique(self._y), labels)]

    def samples(self, rows: Indices) -> Table:
        """These rows as an estimator takes them for a fit."""
        X = self._X[rows]
        return _gram(X, self._columns[rows]) if self._kernel == "precomputed" else X

    def _fit(self, rows: Indices, lines: list[str] | None, is_final: bool) -> ModelFile:
        X = self.samples(rows)
        y = self._y[rows]
        model = self.estimator(y).set_params(verbose=self.shown and is_final)
        to_file = to_checked_file if is_final else to_model_file
        if self._type not in CLASSIFIERS:
            file = to_file(model.fit(X, y), zero_based=True)
            report = None if lines is None else _summary.single_lines(model, X, y)
        elif y.min() == y.max():
            file = self._constant(y[:1])
            report = iter(["WARNING: training data in only one class.", "Total nSV = 0"])
        else:
            labels, sizes = np.unique(y, return_counts=True)
            order = np.argsort(self.places(labels))
            file = reordered(to_file(model.fit(X, y.astype(int)), zero_based=True), order)
            report = _summary.classifier_lines(model, X, sizes, order)
        if lines is not None and report is not None:
            lines.extend(report)
        if self._kernel == "precomputed":  # from places among these rows to the file's numbers
            serials = self._columns[rows][file.vectors.data.astype(np.intp) - 1]
            file = file._replace(vectors=sp.csr_array(serials[:, None].astype(np.float64)))
        return file

    def estimator(self, y: Floats) -> Any:
        """Options that this model has no use for stay out, whatever their values."""
        arguments = self._arguments
        model = ESTIMATORS[self._type](kernel=self._kernel)
        names = {"C", "nu", "epsilon", "cache_size", "tol", "n_threads"} & set(model.get_params())
        names.update(KINDS[self._kernel].parameters)
        params = checked_values(arguments, names)
        if self._type in CLASSIFIERS:
            params.update(
                probability=bool(arguments.probability),
                random_state=_SEED,
                decision_function_shape="ovo",
            )
            labels = np.unique(y).astype(int).tolist()
            params["class_weight"] = {label: arguments.weights.get(label, 1) for label in labels}
        if self._type == "nu_svc" and arguments.nu <= _nu_limit(self._y, arguments.weights):
            # A fold may be a little less even.
            params["nu"] = min(arguments.nu, _nu_limit(y, arguments.weights))
        return model.set_params(shrinking=bool(arguments.shrinking), **params)

    def _constant(self, label: Floats) -> ModelFile:
        """LIBSVM's model for data of one class, which the estimators refuse."""
        arguments = self._arguments
        no_pairs = np.empty(0)
        sigmoid = no_pairs if arguments.probability else None
        kernel = Kernel(self._kernel, arguments.gamma, arguments.degree, arguments.coef0)
        empty = no_pairs, np.empty((0, 0)), sp.csr_array((0, 1))
        classes = label.astype(np.int64), np.zeros(1, np.int64)
        return ModelFile(self._type, kernel, *empty, *classes, sigmoid, sigmoid)


def _nu_limit(y: Floats, weights: dict[int, float]) -> float:
    labels, sizes = np.unique(y, return_counts=True)
    totals = sizes * [weights.get(label, 1) for label in labels.tolist()]
    totals = totals[totals > 0]
    return largest_nu(float(totals.min()), float(totals.max())) if len(totals) else 1.0


def _gram(X: Table, columns: Indices) -> Floats:
    """X[:, columns] as an array. SciPy's own indexing takes memory for every column of X."""
    wanted, places = np.unique(columns, return_inverse=True)
    found = np.searchsorted(wanted, X.indices).clip(max=len(wanted) - 1)
    values = np.where(wanted[found] == X.indices, X.data, 0)
    gram: Floats = sp.csr_array((values, found, X.indptr), (X.shape[0], len(wanted))).toarray()
    return gram.take(places, axis=1)

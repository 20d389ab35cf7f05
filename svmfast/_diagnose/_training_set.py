"""Joining a fitted SVM to its training data again, through its public attributes alone."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svmfast._common import _validation
from svmfast._common._samples import Samples, to_samples
from svmfast._common._threads import thread_count
from svmfast._common._types import Floats, Indices
from svmfast._estimators._base import BaseSVM
from svmfast._gram._kernel import choose_kernel
from svmfast._gram._kernel_blocks import HeldBlocks, KernelBlocks, TiledBlocks
from svmfast._model._multiclass import pair_coefficients
from svmfast._solvers._primal import far_centre

_THEIRS = tuple(getattr(sklearn.svm, n) for n in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"))
# A transformer may round `transform` and `fit_transform` differently. This share covers that.
_SAME_ROWS = 1e-12


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The fitted SVM inside any searches and pipelines, and X as it reaches that SVM."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        return unwrap(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if not isinstance(model, (BaseSVM, *_THEIRS)):
        raise TypeError(
            "Expected a fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, of svmfast or scikit-learn, "
            f"alone or in a pipeline or refitted search; got {type(model).__name__}."
        )
    check_is_fitted(model)
    if getattr(model, "_loaded", None) is not None:
        raise ValueError(
            "A LIBSVM model file records neither C nor which rows are its support vectors, so a "
            "model loaded from one cannot be checked against its training data."
        )
    return model, X


def mismatch(cause: str) -> ValueError:
    return ValueError(f"This is not the model's training set: {cause}.")


class TrainingSet:
    """The checked data, with each row's weight, bound on alpha, and coefficients."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        n_rows = _validation.count_rows(X)
        shape = tuple(np.shape(X) if not callable(model.kernel) else (n_rows,))
        if shape != tuple(model.shape_fit_)[: max(len(shape), 1)]:
            raise mismatch(f"X has shape {shape}, and the fit had {tuple(model.shape_fit_)}")
        if not callable(model.kernel):
            X = _validation.check_samples(model, X, reset=False)
        self.model, self.weights = model, _validation.check_weights(sample_weight, n_rows)
        params = model.get_params()  # scikit-learn also sets C and nu, to 0, where they are unused
        self.nu: float | None = params.get("nu")
        self.targets, self.bounds = np.zeros(n_rows), self.weights
        if is_classifier(model):
            self.labels = _encode(model.classes_, _validation.check_targets(model, y, n_rows))
            if self.nu is None:
                self.bounds = self.weights * model.class_weight_[self.labels]
        elif is_regressor(model):
            self.targets = _validation.check_targets(model, y, n_rows, np.float64)
        self.bounds = _validation.box_bounds(params.get("C", 1.0), self.bounds)

        dual_coef = model.dual_coef_
        dual_coef = dual_coef.toarray() if sp.issparse(dual_coef) else dual_coef
        if is_classifier(model) and len(dual_coef) != len(model.classes_) - 1:
            raise ValueError("The model lost a class that had no weight, and its pairs are amiss.")
        self._coef = pair_coefficients(dual_coef, model.n_support_)
        self.support = self._locate_support(X)
        self._prepare_kernel(X)

    def coefficients(self, problem: int, rows: Indices) -> Floats:
        """A problem's signed coefficients on `rows`, which ascend and hold its support."""
        entries = slice(*self._coef.indptr[problem : problem + 2])
        coef = np.zeros(len(rows))
        used = self.support[self._coef.indices[entries]]
        coef[np.searchsorted(rows, used)] = self._coef.data[entries]
        return coef

    def expand(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        """The decision values on `rows`, and |w|^2."""
        rows, used = rows.astype(np.int32), np.flatnonzero(coef)
        sums = np.zeros(len(rows))
        if len(used):
            sums = self._kernel.product(rows, rows[used], coef[used, None])[:, 0]
        return sums + (intercept + self._along_centre[rows] @ coef), float(coef @ sums)

    def _locate_support(self, X: Any) -> Indices:
        support: Indices = self.model.support_
        cause = self._disagreement(X, support)
        if cause is None:
            return support
        # scikit-learn numbers only the rows that have weight.
        kept = np.flatnonzero(self.weights)
        if isinstance(self.model, _THEIRS) and support.max(initial=0) < len(kept):
            support = kept[support]
            if self._disagreement(X, support) is None:
                return support
        raise mismatch(cause)

    def _disagreement(self, X: Any, support: Indices) -> str | None:
        model = self.model
        if len(support) and model.kernel != "precomputed" and not callable(model.kernel):
            vectors = _validation.own_table(model.support_vectors_)
            if abs(X[support] - vectors).max() > _SAME_ROWS * abs(vectors).max():
                return "X[support_] differs from support_vectors_"
        if is_classifier(model):
            labels = np.repeat(np.arange(len(model.classes_)), model.n_support_)
            if (self.labels[support] != labels).any():
                return "the labels of the support vectors differ from those of the fit"
        if not self.bounds[support].all():
            return "a support vector has no weight in sample_weight"
        return None

    def _prepare_kernel(self, X: Any) -> None:
        model, n_threads = self.model, thread_count(getattr(self.model, "n_threads", None))
        self.samples: Samples | None = None
        self._kernel: KernelBlocks
        self._along_centre = np.zeros(len(self.weights))
        if callable(model.kernel):
            self._kernel = HeldBlocks(_validation.call_kernel(model.kernel, X, X))
        elif model.kernel == "precomputed":
            self._kernel = HeldBlocks(X)
        else:
            self.samples = samples = to_samples(X, n_threads)
            numbers = model.gamma, model.degree, model.coef0
            kernel = choose_kernel(model.kernel, *numbers, samples, n_threads)
            # Coefficients that sum to 0 give the same w from any origin m: w.x = w.(x - m) + w.m.
            if kernel.name == "linear" and not hasattr(model, "offset_"):
                centre = far_centre(samples, n_threads)
                if centre is not None:
                    samples = samples.minus(centre)
                    self._along_centre = samples.table() @ centre
            self._kernel = TiledBlocks(kernel, samples, samples, n_threads)


def _encode(classes: Any, y: Any) -> Indices:
    seen, labels = np.unique(y, return_inverse=True)
    if seen.tolist() != classes.tolist():
        raise mismatch(f"y has the labels {seen}, and the fit had {classes}")
    return labels

"""Estimators to and from the model files of LIBSVM and LIBLINEAR."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import sklearn.svm

from svmfast._dual._fit import Report
from svmfast._estimators._attributes import attributes_of
from svmfast._estimators._docs import public
from svmfast._estimators._from_sklearn import KERNEL_SVMS, our_kernel_svm_class
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._linear_svm import LinearSVM
from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._interop._liblinear import integer_labels, linear_estimator_of, linear_file_of
from svmfast._io._conversion import (
    checked_file,
    least_width,
    reordered,
    to_file,
    to_model,
)
from svmfast._io._linear_model_file import LinearModelFile, write_linear_model
from svmfast._io._model_file import ModelFile, read_model, write_model
from svmfast._parallel._threads import thread_count
from svmfast._types import FileName

P = ParamSpec("P")
Result = TypeVar("Result")

_SKLEARN_LINEAR_SVMS = sklearn.svm.LinearSVC, sklearn.svm.LinearSVR


def _requires_zero_based(function: Callable[P, Result]) -> Callable[P, Result]:
    """Python's own error does not say which value to give, and a wrong one shifts the columns."""

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Result:
        if "zero_based" not in kwargs:
            raise TypeError(
                f"{function.__name__}() needs the keyword zero_based, which says how your data "
                "files number the first column of X. Pass zero_based=False if it is index 1, as in "
                "LIBSVM's data sets, or zero_based=True if it is index 0, as scikit-learn's "
                "dump_svmlight_file writes by default."
            )
        if kwargs["zero_based"] not in (False, True):
            raise ValueError(
                "zero_based must be True or False, and is never guessed; got "
                f"{kwargs['zero_based']!r}."
            )
        return function(*args, **kwargs)

    return checked


@public
@_requires_zero_based
def save_libsvm_model(model: KernelSVM | LinearSVM, path: FileName, *, zero_based: bool) -> None:
    """Write a fitted estimator as a model file of LIBSVM or LIBLINEAR, in full precision.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, with a built-in or precomputed kernel,
        gives LIBSVM's file. A LinearSVC or LinearSVR gives LIBLINEAR's. Class labels must be
        32-bit integers. A QuantileSVR of one quantile is written as an SVR.
    path : str or path-like
        The file to write. If this fails, a file that is already there stays as it was.
    zero_based : bool
        Whether column 0 of X is index 0 in the data files, as `dump_svmlight_file` writes them
        by default, and not index 1. A precomputed kernel's samples always count from 1. LIBLINEAR
        has no index 0, so a linear model needs False, unless column 0 has no weight.

    Raises
    ------
    ValueError
        If the format cannot hold the model, or LIBSVM's rounding would change its predictions.
    """
    if not isinstance(model, KernelSVM | LinearSVM):
        raise TypeError(
            "save_libsvm_model takes svmfast's SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or "
            f"LinearSVR; got {type(model).__module__}.{type(model).__name__}.{_advice(model)}"
        )
    check_subclass(model, public_class(model))
    if isinstance(model, LinearSVM):
        write_linear_model(linear_file_of(model, zero_based), path)
    else:
        file = _file_of(model, zero_based)
        write_model(checked_file(file, model._model(), zero_based), path)


def _advice(model: Any) -> str:
    """How to get from another estimator to one that can be saved."""
    if hasattr(model, "best_estimator_"):
        return " Save the search's best_estimator_."
    if hasattr(model, "steps"):
        return " Save the pipeline's last step, and apply its other steps to the data files."
    if our_kernel_svm_class(model) is not None or isinstance(model, _SKLEARN_LINEAR_SVMS):
        return " Convert it with from_sklearn."
    return ""


@public
@_requires_zero_based
def load_libsvm_model(path: FileName, *, zero_based: bool) -> Any:
    """Read a model file of LIBSVM or LIBLINEAR as a fitted estimator.

    Parameters
    ----------
    path : str or path-like
        A file from `svm-train`, LIBLINEAR's `train`, `svmfast train`, `svmfast linear` or
        `save_libsvm_model`.
    zero_based : bool
        Whether index 0 in the file is column 0 of X, and not index 1. A precomputed kernel's
        samples always count from 1.

    Returns
    -------
    model : estimator
        It predicts as LIBSVM does: X may have any number of columns, and tied votes go to the
        file's earlier label. Parameters that the file lacks, such as C, have their defaults.
        LIBLINEAR's file gives a LinearSVC or LinearSVR, which takes the file's number of columns.

    Raises
    ------
    ValueError
        If the file is truncated or inconsistent. The message names the line.

    Warns
    -----
    UserWarning
        If it has no final line break, since its last vector may then be cut short.
    """
    file = read_model(path, zero_based, thread_count(None))
    if isinstance(file, LinearModelFile):
        return linear_estimator_of(file, zero_based)
    return _estimator_of(file, zero_based)


def _file_of(estimator: Any, zero_based: bool) -> ModelFile:
    """With its labels sorted, or in the order that it was loaded in."""
    model = estimator._model()
    loaded = estimator._loaded or {}
    if estimator._callable is not None or model.kernel.kind.libsvm is None:
        name = "a callable" if estimator._callable else f"the {model.kernel.name}"
        raise ValueError(
            f"A LIBSVM model file cannot hold {name} kernel. Fit with kernel='precomputed'."
        )
    if model.formulation == "quantile_svr":
        if len(model.intercept) > 1:
            raise ValueError(
                "A LIBSVM model file holds one curve, and this model has several. Fit and save a "
                "QuantileSVR for each quantile."
            )
        model = model._replace(formulation="epsilon_svr")  # which predicts in the same way
    if model.n_support is None:
        file = to_file(model, None, zero_based)
        return file._replace(prob_a=loaded.get("laplace_scale"), marks=loaded.get("density_marks"))

    n_classes = len(estimator.classes_)
    if estimator.break_ties and n_classes > 2:
        raise ValueError(
            "A LIBSVM model file cannot hold break_ties=True: LIBSVM gives tied votes to the "
            "earlier label. Call set_params(break_ties=False) first; no refit is needed."
        )
    file = to_file(model, integer_labels(estimator.classes_), zero_based)
    return reordered(file, loaded.get("label_order", np.arange(n_classes)))


def _estimator_of(file: ModelFile, zero_based: bool) -> Any:
    """The estimator that predicts as LIBSVM would from `file`."""
    model = to_model(file, zero_based)
    kernel = model.kernel
    parameters = {name: getattr(kernel, name) for name in kernel.kind.parameters}
    estimator = KERNEL_SVMS[file.svm_type](kernel=kernel.name, **parameters)
    loaded: dict[str, Any] = {}
    if file.task == "classification":
        estimator.classes_ = np.sort(file.labels)
        estimator.class_weight_ = np.ones(len(file.labels))
        estimator.probability = model.sigmoids is not None
        if model.label_order is not None:
            loaded["label_order"] = model.label_order
    elif file.task == "novelty":
        loaded["density_marks"] = file.marks
    else:
        loaded["laplace_scale"] = file.prob_a

    width = least_width(model)
    estimator.n_features_in_ = width
    estimator.shape_fit_ = (width, width) if model.vectors is None else model.vectors.shape
    unknown = np.full(len(model.intercept), np.nan)
    report = Report(gap=unknown, n_steps=np.zeros(len(unknown), np.int64), scale=unknown)
    estimator._adopt(attributes_of(model, report), kernel)
    estimator._loaded = loaded
    return estimator

"""Estimators to and from LIBSVM's model files, which order the classes differently."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import as_stored
from svmfast._dual._fit import Report
from svmfast._estimators._attributes import attributes_of
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._docs import public
from svmfast._estimators._export import check_subclass, public_class
from svmfast._estimators._sklearn_private import twin_class
from svmfast._estimators._twins import ESTIMATORS
from svmfast._io._model_file import CLASSIFIERS, ModelFile, read_model, write_model
from svmfast._io._text import MAX_INT
from svmfast._model._comparison import check_same_in_libsvm
from svmfast._model._model import Model, reordered_pairs
from svmfast._types import FileName, Indices, Table

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _requires_zero_based(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Python's own error does not say which value to give, and a wrong one shifts the columns."""

    @functools.wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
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
def save_libsvm_model(model: BaseSVM, path: FileName, *, zero_based: bool) -> None:
    """Write a fitted estimator as a LIBSVM model file, in full precision.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, with a built-in or precomputed kernel.
        Class labels must be 32-bit integers.
    path : str or path-like
        The file to write. If this fails, a file that is already there stays as it was.
    zero_based : bool
        Whether column 0 of X is index 0 in the data files, as `dump_svmlight_file` writes them
        by default, and not index 1. A precomputed kernel's samples always count from 1.

    Raises
    ------
    ValueError
        If the format cannot hold the model, or LIBSVM's rounding would change its predictions.
    """
    if not isinstance(model, BaseSVM):
        raise TypeError(
            "save_libsvm_model takes svmfast's SVC, NuSVC, SVR, NuSVR or OneClassSVM; got "
            f"{type(model).__module__}.{type(model).__name__}.{_advice(model)}"
        )
    check_subclass(model, public_class(model))
    write_model(to_checked_file(model, zero_based), path)


def _advice(model: Any) -> str:
    """How to get from another estimator to one that can be saved."""
    if hasattr(model, "best_estimator_"):
        return " Save the search's best_estimator_."
    if hasattr(model, "steps"):
        return " Save the pipeline's last step, and apply its other steps to the data files."
    if isinstance(model, tuple(twin_class(cls._twin_name) for cls in ESTIMATORS.values())):
        return " Convert it with from_sklearn."
    if hasattr(model, "intercept_scaling"):
        return (
            " A LIBSVM file holds support vectors, which this model lacks. Fit SVC or SVR with "
            "kernel='linear', or store this one with pickle or ONNX."
        )
    return ""


@public
@_requires_zero_based
def load_libsvm_model(path: FileName, *, zero_based: bool) -> BaseSVM:
    """Read a LIBSVM model file as a fitted estimator.

    Parameters
    ----------
    path : str or path-like
        A file from `svm-train`, `svmfast train` or `save_libsvm_model`.
    zero_based : bool
        Whether index 0 in the file is column 0 of X, and not index 1. A precomputed kernel's
        samples always count from 1.

    Returns
    -------
    model : estimator
        It predicts as LIBSVM does: X may have any number of columns, and tied votes go to the
        file's earlier label. Parameters that the file lacks, such as C, have their defaults.

    Raises
    ------
    ValueError
        If the file is truncated or inconsistent. The message names the line.

    Warns
    -----
    UserWarning
        If it has no final line break, since its last vector may then be cut short.
    """
    model: BaseSVM = to_estimator(read_model(path, zero_based), zero_based)
    return model


def to_checked_file(estimator: Any, zero_based: bool) -> ModelFile:
    """A file that predicts as the estimator does in LIBSVM, or a ValueError.

    The file holds every digit. But LIBSVM sums the kernel's terms as they stand, and where large
    ones cancel, its rounding decides the result.
    """
    file = to_model_file(estimator, zero_based)
    model = estimator._model()
    try:
        _check_predictions(model, file, zero_based)
    except ValueError:
        if not model.kernel.kind.linear or model.formulation == "one_class":
            raise
        # The coefficients sum to 0, so vectors from any origin give the same w.
        file = file._replace(vectors=_centred(file.vectors))
        _check_predictions(model, file, zero_based)
    return file


def _check_predictions(model: Model, file: ModelFile, zero_based: bool) -> None:
    written = to_estimator(file, zero_based)._model()
    check_same_in_libsvm(model, "LIBSVM", written)


def _centred(vectors: Table) -> Table:
    """Less the median of each column that has no zeros."""
    _, columns = np.unique(vectors.indices, return_inverse=True)
    compact = sp.csr_array((vectors.data, columns, vectors.indptr))
    values = vectors.data - as_stored(compact).centre()[columns]
    return sp.csr_array((values, vectors.indices, vectors.indptr), vectors.shape)


def to_model_file(estimator: Any, zero_based: bool) -> ModelFile:
    """The file for an estimator: with its labels sorted, or in the order it was loaded in."""
    model = estimator._model()
    loaded = estimator._loaded or {}
    if estimator._callable is not None or model.kernel.kind.libsvm is None:
        name = "a callable" if estimator._callable else f"the {model.kernel.name}"
        raise ValueError(
            f"A LIBSVM model file cannot hold {name} kernel. Fit with kernel='precomputed'."
        )
    if model.vectors is None:
        vectors = sp.csr_array(estimator.support_[:, None] + 1.0)
    else:
        vectors = _shifted(sp.csr_array(model.vectors), int(not zero_based))
    if vectors.indices.max(initial=0) > MAX_INT:
        raise ValueError(f"A LIBSVM model file cannot hold a feature index above {MAX_INT}.")
    parts = -model.intercept, model.coef, vectors, np.empty(0), estimator.n_support_
    file = ModelFile(model.formulation, model.kernel, *parts)
    if model.formulation not in CLASSIFIERS:
        return file._replace(prob_a=loaded.get("laplace_scale"), marks=loaded.get("density_marks"))

    n_classes = len(estimator.classes_)
    if estimator.break_ties and n_classes > 2:
        raise ValueError(
            "A LIBSVM model file cannot hold break_ties=True: LIBSVM gives tied votes to the "
            "earlier label. Call set_params(break_ties=False) first; no refit is needed."
        )
    file = file._replace(labels=_integer_labels(estimator.classes_))
    if model.sigmoids is not None:
        file = file._replace(prob_a=model.sigmoids[:, 0], prob_b=model.sigmoids[:, 1])
    return reordered(file, loaded.get("label_order", np.arange(n_classes)))


def _integer_labels(classes: Any) -> Indices:
    for label in classes.tolist():
        if not (isinstance(label, int | float) and -MAX_INT - 1 <= label <= MAX_INT):
            raise ValueError(
                f"A LIBSVM model file holds only 32-bit integer labels, not {label!r}. Encode "
                "the labels as integers, for instance with LabelEncoder, and refit."
            )
    return np.asarray(classes, np.int64)


def to_estimator(file: ModelFile, zero_based: bool) -> Any:
    """The estimator that predicts as LIBSVM would from `file`."""
    kernel = file.kernel
    n_classes = len(file.labels)
    params = {key: getattr(kernel, key) for key in kernel.kind.parameters}
    estimator = ESTIMATORS[file.svm_type](kernel=kernel.name, **params)
    loaded: dict[str, Any] = {}
    if n_classes:
        ascending = np.argsort(file.labels)
        file = reordered(file, ascending)
        if n_classes == 1:  # an estimator always has a decision function; this one is 0
            sigmoid = None if file.prob_a is None else np.zeros(1)
            file = file._replace(
                rho=np.zeros(1), coef=np.empty((1, 0)), prob_a=sigmoid, prob_b=sigmoid
            )
        else:
            loaded["label_order"] = np.argsort(ascending)
        estimator.classes_ = file.labels
        estimator.class_weight_ = np.ones(n_classes)
        estimator.probability = file.prob_a is not None
    elif file.svm_type == "one_class":
        loaded["density_marks"] = file.marks
    else:
        loaded["laplace_scale"] = file.prob_a

    if kernel.kind.given:
        support = file.vectors.data - 1
        vectors = None
        estimator.shape_fit_ = (int(support.max(initial=0)) + 1,) * 2
    else:
        vectors = _shifted(file.vectors, -int(not zero_based))
        support = np.arange(vectors.shape[0])
        estimator.shape_fit_ = vectors.shape
    estimator.n_features_in_ = estimator.shape_fit_[1]
    sigmoids = None if file.prob_b is None else np.array([file.prob_a, file.prob_b]).T
    parts = np.ascontiguousarray(file.coef), -file.rho, support
    model = Model(
        file.svm_type, kernel, vectors, *parts, file.n_support if n_classes else None, sigmoids
    )
    unknown = np.full(len(file.rho), np.nan)
    estimator._adopt(attributes_of(model, Report(unknown, np.zeros(len(unknown)), unknown)), kernel)
    estimator._loaded = loaded
    return estimator


def reordered(file: ModelFile, order: Indices) -> ModelFile:
    """The same classifier, with the labels `file.labels[order]`."""
    place = np.argsort(order)
    old_own = np.repeat(np.arange(len(order)), file.n_support)
    moved = np.argsort(place[old_own], kind="stable")
    old_own, own = old_own[moved], place[old_own[moved]]
    coef = np.empty((len(order) - 1, len(moved)))
    for row in range(len(coef)):
        other = row + (row >= own)
        old_other = order[other]
        values = file.coef[old_other - (old_other > old_own), moved]
        coef[row] = np.where((own < other) == (old_own < old_other), values, -values)
    pairs, signs = reordered_pairs(order)
    return file._replace(
        rho=file.rho[pairs] * signs,
        coef=coef,
        vectors=file.vectors[moved],
        labels=file.labels[order],
        n_support=file.n_support[order],
        prob_a=None if file.prob_a is None else file.prob_a[pairs],
        prob_b=None if file.prob_b is None else file.prob_b[pairs] * signs,
    )


def _shifted(vectors: Table, offset: int) -> Table:
    """CSR with `offset` added to its column numbers, which stay 32-bit where they can."""
    shape = vectors.shape[0], max(vectors.shape[1] + offset, 1)
    index = np.int32 if max(*shape, vectors.nnz) <= MAX_INT else np.int64
    columns = (vectors.indices.astype(np.int64) + offset).astype(index)
    return sp.csr_array((vectors.data, columns, vectors.indptr.astype(index)), shape)

"""Finding the kernel sums inside a user's model, each with the rows as they reach it."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.kernel_ridge
import sklearn.svm
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from svmfast._data._table import as_table
from svmfast._diagnose._unwrap import check_refitted
from svmfast._estimators._attributes import public_sign
from svmfast._estimators._from_sklearn import kernel_svm_from_sklearn, our_kernel_svm_class
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._nystroem import NystroemSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._ridge_kernels import choose_ridge_kernel
from svmfast._estimators._validation import check_X
from svmfast._explain._explanation import output_label
from svmfast._explain._steps import SCALERS, active_steps, check_column_order, sources_after
from svmfast._explain._values import USE_SHAP, KernelSum, check_kernel
from svmfast._kernel._kernels import Kernel
from svmfast._model._model import Model, class_pairs
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table

_LINEAR = Kernel("linear")


class Rows(NamedTuple):
    """In the containers that an estimator gets."""

    X: Any
    background: Any
    sources: Indices | None = None  # the user's column behind each of theirs, unless the same


class Part(NamedTuple):
    """Some outputs of the model."""

    model: KernelSum
    X: Table
    background: Table
    sources: Indices | None
    outputs: Floats  # rows x outputs, from the estimator's public method
    base: Floats  # their mean over the background
    names: list[Any]


def find_parts(model: Any, rows: Rows, context: Context) -> Iterator[Part]:
    """Raises TypeError or ValueError for a model that has no exact explanation."""
    if hasattr(model, "best_estimator_"):
        yield from find_parts(model.best_estimator_, rows, context)
    elif isinstance(model, Pipeline):
        for step in active_steps(model.steps[:-1]):
            rows = _through(step, rows)
        yield from find_parts(model[-1], rows, context)
    elif isinstance(model, TransformedTargetRegressor):
        yield from _in_target_units(model, rows, context)
    elif isinstance(model, OneVsRestClassifier | MultiOutputClassifier | MultiOutputRegressor):
        yield from _side_by_side(model, rows, context)
    else:
        check_refitted(model)
        yield _part(model, rows, context)


def _through(step: Any, rows: Rows) -> Rows:
    check_column_order(step, rows.X)
    X = step.transform(rows.X)
    sources = rows.sources
    if sources is None:
        sources = np.arange(getattr(step, "n_features_in_", 0))
    sources = sources_after(step, sources)
    if sources.shape != np.shape(X)[1:]:
        raise ValueError(f"explain cannot trace the columns of {type(step).__name__}. {USE_SHAP}")
    return Rows(X, step.transform(rows.background), sources)


def _in_target_units(model: Any, rows: Rows, context: Context) -> Iterator[Part]:
    check_is_fitted(model)
    _check_method(model, "predict")
    transformer = model.transformer_
    is_identity = type(transformer) is FunctionTransformer and transformer.inverse_func is None
    if not (is_identity or type(transformer) in SCALERS):
        raise ValueError(
            "explain takes a TransformedTargetRegressor only with a scaler, such as "
            f"StandardScaler. Pass its regressor_ for values in the transformed units. {USE_SHAP}"
        )
    parts = list(find_parts(model.regressor_, rows, context))
    ends = np.cumsum([len(part.names) for part in parts])
    offsets, ones = transformer.inverse_transform(np.outer([0.0, 1.0], np.ones(ends[-1])))
    for part, end in zip(parts, ends, strict=True):
        own = slice(end - len(part.names), end)
        offset = offsets[own]
        slope = ones[own] - offset
        yield part._replace(
            model=part.model._replace(coef=sp.diags_array(slope, format="csr") @ part.model.coef),
            outputs=part.outputs * slope + offset,
            base=part.base * slope + offset,
        )


def _side_by_side(model: Any, rows: Rows, context: Context) -> Iterator[Part]:
    """An estimator for each class or target."""
    check_is_fitted(model)
    _check_method(model, "predict")
    _check_method(model, "decision_function")
    check_column_order(model, rows.X)
    names = list(range(len(model.estimators_)))
    if isinstance(model, OneVsRestClassifier):
        names = model.classes_.tolist()[-len(names) :]
    for name, estimator in zip(names, model.estimators_, strict=True):
        for part in find_parts(estimator, rows, context):
            both = [f"{name}: {output_label(inner)}" for inner in part.names]
            yield part._replace(names=both if len(both) > 1 else [name])


def _part(estimator: Any, rows: Rows, context: Context) -> Part:
    model = _kernel_sum(estimator, context)
    method = "decision_function" if hasattr(estimator, "decision_function") else "predict"
    _check_method(estimator, method)
    names: list[Any] = list(range(model.coef.shape[0]))
    if is_classifier(estimator):
        labels = np.asarray(estimator.classes_).tolist()
        names = labels[-len(names) :]
        if len(labels) > 2 and hasattr(estimator, "decision_function_shape"):
            names = [(labels[first], labels[second]) for first, second in class_pairs(len(labels))]
            estimator = copy.copy(estimator)
            estimator.decision_function_shape = "ovo"

    def outputs(samples: Any) -> Floats:
        return np.asarray(getattr(estimator, method)(samples), float).reshape(-1, len(names))

    background = check_X(None, rows.background, reset=False, in_place=False, name="background")
    base = outputs(rows.background).mean(axis=0)
    X = check_X(None, rows.X, reset=False, in_place=False)
    return Part(model, X, background, rows.sources, outputs(rows.X), base, names)


def _check_method(estimator: Any, name: str) -> None:
    """Refuse a subclass that predicts in a way of its own."""
    for cls in type(estimator).__mro__:
        if cls.__module__.partition(".")[0] in ("svmfast", "sklearn"):
            own = inspect.getattr_static(estimator, name, None)
            if own is inspect.getattr_static(cls, name, None):
                return
    raise ValueError(
        f"{type(estimator).__name__} has its own {name}, which explain cannot follow. {USE_SHAP}"
    )


def _kernel_sum(estimator: Any, context: Context) -> KernelSum:
    """With the signs of the estimator's public outputs."""
    if isinstance(estimator, sklearn.svm.LinearSVC | sklearn.svm.LinearSVR):
        check_is_fitted(estimator, "coef_")
        coef = estimator.coef_
        w = as_table(coef) if sp.issparse(coef) else np.atleast_2d(coef)
        return KernelSum(_LINEAR, None, w)
    if type(estimator).__name__ == "_ConstantPredictor":  # one-vs-rest's, for a constant label
        return KernelSum(_LINEAR, None, sp.csr_array((1, estimator.n_features_in_)))
    if isinstance(estimator, KernelRidge | sklearn.kernel_ridge.KernelRidge):
        return _from_model(_ridge_model(estimator), estimator, context)
    ours = estimator
    if not isinstance(estimator, KernelSVM | NystroemSVM):
        if our_kernel_svm_class(estimator) is None:
            raise TypeError(
                "explain takes a kernel SVM, a linear SVM, a Nystroem model or KernelRidge, alone "
                f"or in a pipeline or refitted search; got {type(estimator).__name__}. {USE_SHAP}"
            )
        ours = kernel_svm_from_sklearn(estimator)
    check_is_fitted(ours)
    model = ours._model()
    if model.formulation == "quantile_svr" and len(model.intercept) > 1:
        raise ValueError(
            "With several quantiles, predict sorts each row's values, and explain has no exact "
            f"form for that. Fit a QuantileSVR for the one quantile. {USE_SHAP}"
        )
    return _from_model(model, estimator, context)


def _ridge_model(ridge: Any) -> Model:
    """A linear fit on the columns themselves has a w that is more exact than its dual sum."""
    check_is_fitted(ridge)
    if isinstance(ridge, KernelRidge) and ridge.kernel == "linear":
        return ridge._make_model()._replace(kernel=_LINEAR)
    if ridge.kernel in ("poly", "polynomial") and ridge.degree % 1 != 0:
        raise ValueError(f"explain takes a whole degree; got {ridge.degree}. {USE_SHAP}")
    settings = KernelRidge(
        kernel=ridge.kernel, gamma=ridge.gamma, degree=ridge.degree, coef0=ridge.coef0
    )
    kernel = choose_ridge_kernel(settings, ridge.X_fit_)
    coef = np.asarray(ridge.dual_coef_, float).reshape(ridge.X_fit_.shape[0], -1).T
    vectors = None if kernel.kind.precomputed else as_table(ridge.X_fit_)
    return Model("ridge", kernel, vectors, coef, np.zeros(len(coef)))


def _from_model(model: Model, estimator: Any, context: Context) -> KernelSum:
    check_kernel(model.kernel, "callable" if callable(estimator.kernel) else estimator.kernel)
    if model.vectors is None:
        return KernelSum(_LINEAR, None, model.coef)
    if not model.vectors.shape[0]:
        zeros = sp.csr_array((len(model.intercept), model.vectors.shape[1]))
        return KernelSum(_LINEAR, None, zeros)
    if model.kernel.kind.linear:
        return KernelSum(_LINEAR, None, public_sign(model) * model.primal_weights(context))
    return KernelSum(model.kernel, model.vectors, public_sign(model) * model.by_output())

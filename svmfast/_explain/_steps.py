"""Which column of its input each column of a pipeline step's output comes from.

A step is known by its exact class, since a subclass may do anything. No trial on data could show
that a step never mixes columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from svmfast._explain._values import USE_SHAP
from svmfast._types import Indices

SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_ONE_TO_ONE = (
    *SCALERS,
    preprocessing.Binarizer,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
)


def active_steps(steps: list[tuple[str, Any]]) -> list[Any]:
    """Those that act at prediction. imbalanced-learn's samplers act only in a fit."""
    return [
        step
        for _, step in steps
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample")
    ]


def sources_after(step: Any, sources: Indices) -> Indices:
    """From an entry for each column of the step's input, one for each column of its output."""
    kind = type(step)
    if kind in _ONE_TO_ONE or _is_elementwise(step):
        return sources
    if isinstance(step, Pipeline):
        for inner in active_steps(step.steps):
            sources = sources_after(inner, sources)
        return sources
    if isinstance(step, SelectorMixin) and _selects_plainly(step):
        return np.asarray(sources[step.get_support()])
    if kind is SimpleImputer:
        return np.asarray(sources[_imputed_columns(step)])
    if kind is ColumnTransformer:
        return _sources_side_by_side(step, sources)
    if kind in _WIDTHS:
        return np.repeat(sources, _WIDTHS[kind](step))
    raise ValueError(
        f"explain needs earlier steps that work column by column, and does not know {kind.__name__}"
        " to be one. To explain the model by the columns that reach it, pass pipeline[-1], with X "
        f"and the background through pipeline[:-1].transform. {USE_SHAP}"
    )


def check_column_order(step: Any, X: Any) -> None:
    """A ColumnTransformer also takes a frame with other columns, or in another order."""
    fitted = getattr(step, "feature_names_in_", None)
    if fitted is not None and hasattr(X, "columns") and list(X.columns) != list(fitted):
        raise ValueError(
            "The feature names should match those that were passed during fit, in their order. "
            "Pass X[model.feature_names_in_]."
        )


def _is_elementwise(step: Any) -> bool:
    if type(step) is TfidfTransformer:
        return step.norm is None
    if type(step) is not preprocessing.FunctionTransformer:
        return False
    return step.func is None or (isinstance(step.func, np.ufunc) and step.func.signature is None)


def _selects_plainly(selector: Any) -> bool:
    """scikit-learn wraps `transform` anew in a class that defines it."""
    return bool(type(selector).transform is SelectorMixin.transform)


def _imputed_columns(imputer: Any) -> Indices:
    """It drops the columns that were empty, and may add an indicator for some."""
    default_names = [f"x{column}" for column in range(imputer.n_features_in_)]
    names = getattr(imputer, "feature_names_in_", default_names)
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    names_out = imputer.get_feature_names_out()
    kept = np.flatnonzero(np.isin(names, names_out[: len(names_out) - len(flagged)]))
    return np.append(kept, flagged).astype(np.intp)


def _sources_side_by_side(transformer: Any, sources: Indices) -> Indices:
    names = list(getattr(transformer, "feature_names_in_", []))
    parts = [sources[:0]]
    for name, step, columns in transformer.transformers_:
        output = transformer.output_indices_[name]
        if output.stop > output.start:
            chosen = np.atleast_1d(sources[_by_position(columns, names)])
            parts.append(chosen if step == "passthrough" else sources_after(step, chosen))
    return np.concatenate(parts)


def _by_position(columns: Any, names: list[str]) -> Any:
    """A ColumnTransformer's choice of columns, as an index. A slice of names includes its end."""
    if isinstance(columns, str):
        return names.index(columns)
    if isinstance(columns, slice):
        start = names.index(columns.start) if isinstance(columns.start, str) else columns.start
        stop = names.index(columns.stop) + 1 if isinstance(columns.stop, str) else columns.stop
        return slice(start, stop, columns.step)
    if np.ndim(columns):
        return [_by_position(column, names) for column in columns]
    return columns


def _one_hot_widths(encoder: Any) -> Any:
    widths = np.array([len(each) for each in encoder.categories_])
    for column, rare in enumerate(getattr(encoder, "infrequent_categories_", [])):
        if rare is not None:
            widths[column] -= len(rare) - 1
    if encoder.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in encoder.drop_idx_]
    return widths


# The number of columns that each column becomes.
_WIDTHS: dict[type, Callable[[Any], Any]] = {
    preprocessing.OneHotEncoder: _one_hot_widths,
    preprocessing.KBinsDiscretizer: lambda step: 1 if step.encode == "ordinal" else step.n_bins_,
    preprocessing.SplineTransformer: lambda step: step.n_features_out_ // step.n_features_in_,
    preprocessing.TargetEncoder: lambda step: len(step.encodings_) // step.n_features_in_,
}

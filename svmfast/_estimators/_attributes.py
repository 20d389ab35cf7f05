"""Between a Model and scikit-learn's fitted attributes, which are also its stored form.

With two classes the attributes are positive for the second class, and a Model for the first.
"""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._table import as_table
from svmfast._dual._fit import Report
from svmfast._estimators import _validation
from svmfast._kernel._kernels import Kernel
from svmfast._model._model import Model
from svmfast._types import Floats, Table

# Predictions rest on tables made from these, so from the first one on they are read-only.
LARGE = "support_vectors_", "dual_coef_"
# These are compared at each prediction.
SMALL = "intercept_", "support_", "n_support_", "probA_", "probB_"
_MAX_STEPS = 2**31 - 1  # `n_iter_` is int32


def public_sign(model: Model) -> int:
    return -1 if model.n_support is not None and len(model.n_support) == 2 else 1


def attributes_of(model: Model, report: Report) -> dict[str, Any]:
    assert model.support is not None
    vectors = np.empty((0, 0)) if model.vectors is None else model.vectors
    is_flipped = public_sign(model) < 0
    coef = -model.coef if is_flipped else model.coef
    if sp.issparse(vectors):
        vectors = _validation.as_user_csr(vectors)
        coef = _with_stored_zeros(coef)
    steps = report.n_steps
    if steps.item(steps.argmax()) > _MAX_STEPS:
        steps = np.minimum(steps, _MAX_STEPS)
    counts = [len(model.support)] if model.n_support is None else model.n_support
    attributes = {
        "support_": model.support.astype(np.int32),
        "n_support_": np.array(counts, np.int32),
        "support_vectors_": vectors,
        "dual_coef_": coef,
        "intercept_": -model.intercept if is_flipped else model.intercept,
        "kkt_gap_": report.gap,
        "fit_status_": int(bool(report.outcome)),
        "n_iter_": int(steps[0]) if model.n_support is None else steps.astype(np.int32),
    }
    if model.n_support is not None:
        sigmoids = np.empty((0, 2)) if model.sigmoids is None else model.sigmoids
        attributes["probA_"] = sigmoids[:, 0].copy()
        attributes["probB_"] = sigmoids[:, 1].copy()
    if report.nu is not None:
        attributes["nu_"] = report.nu
    if model.formulation == "one_class":
        attributes["offset_"] = -model.intercept
    return attributes


def model_of(attributes: dict[str, Any], formulation: str, kernel: Kernel, name: str) -> Model:
    """It checks every shape: users can reach the attributes, and compiled code trusts a Model."""
    altered = f"The internal representation of {name} was altered"
    try:
        vectors = as_table(attributes["support_vectors_"])
        coef = as_table(attributes["dual_coef_"])
        intercept = np.array(attributes["intercept_"], np.float64)
        support = np.array(attributes["support_"], np.intp)
        counts = np.array(attributes["n_support_"], np.intp)
        sigmoids = np.array([attributes.get(key, ()) for key in ("probA_", "probB_")], np.float64).T
    except ValueError as error:
        raise ValueError(f"{altered}: {error}") from None
    if kernel.kind.precomputed:
        located = ((support >= 0) & (support < attributes["shape_fit_"][0])).all()
    else:
        located = vectors.shape == (support.size, attributes["n_features_in_"])
    n_classes = len(attributes.get("classes_", [0]))
    n_outputs = np.size(attributes.get("quantile_", 0))  # of a model without classes
    if not (
        located
        and (support.ndim, counts.shape) == (1, (n_classes,))
        and coef.shape == (max(n_classes - 1, n_outputs), len(support))
        and counts.min() >= 0
        and counts.sum() == len(support)
        and intercept.shape == (max(n_classes * (n_classes - 1) // 2, n_outputs),)
        and sigmoids.shape in ((0, 2), (len(intercept), 2))
    ):
        raise ValueError(altered)
    coef = coef.toarray() if sp.issparse(coef) else coef
    if n_classes == 2:
        coef = -coef
        intercept = -intercept
    if sp.issparse(vectors):  # its arrays can be replaced without a new object
        vectors = vectors.copy()
    return Model(
        formulation,
        kernel,
        None if kernel.kind.precomputed else vectors,
        coef,
        intercept,
        support,
        counts if "classes_" in attributes else None,
        sigmoids if len(sigmoids) else None,
    )


def _with_stored_zeros(array: Floats) -> Table:
    """CSR that stores every entry, as scikit-learn's sparse `dual_coef_` does."""
    n_rows, n_columns = array.shape
    columns = np.tile(np.arange(n_columns, dtype=np.int32), n_rows)
    starts = np.arange(n_rows + 1) * n_columns
    return _validation.as_user_csr((array.ravel(), columns, starts), array.shape)

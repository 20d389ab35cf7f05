"""LIBLINEAR's model file as text. What `read_linear_model` returns is consistent and finite."""

import itertools
from typing import NamedTuple

import numpy as np

from svmfast._io._header import Header, header_lines
from svmfast._io._output_file import encoded, write_bytes
from svmfast._io._rows_text import rows_text
from svmfast._io._text import MAX_INT, comma_note
from svmfast._io._text_file import TextFile
from svmfast._types import FileName, Floats, Indices

# The file has a line for every index up to the highest, used or not. This many take 2 GiB.
MAX_WEIGHTS = 2**28
_KEYWORDS = {"solver_type", "nr_class", "label", "nr_feature", "bias", "rho"}


class Solver(NamedTuple):
    name: str
    task: str
    loss: str  # by scikit-learn's name, if it has one
    is_dual: bool = False
    l1: bool = False

    @property
    def is_squared(self) -> bool:
        return self.loss.startswith("squared")

    @property
    def is_joint(self) -> bool:
        return self.loss == "crammer_singer"


# By the numbers of -s.
SOLVERS = {
    0: Solver("L2R_LR", "classification", "logistic"),
    1: Solver("L2R_L2LOSS_SVC_DUAL", "classification", "squared_hinge", is_dual=True),
    2: Solver("L2R_L2LOSS_SVC", "classification", "squared_hinge"),
    3: Solver("L2R_L1LOSS_SVC_DUAL", "classification", "hinge", is_dual=True),
    4: Solver("MCSVM_CS", "classification", "crammer_singer", is_dual=True),
    5: Solver("L1R_L2LOSS_SVC", "classification", "squared_hinge", l1=True),
    6: Solver("L1R_LR", "classification", "logistic", l1=True),
    7: Solver("L2R_LR_DUAL", "classification", "logistic", is_dual=True),
    11: Solver("L2R_L2LOSS_SVR", "regression", "squared_epsilon_insensitive"),
    12: Solver("L2R_L2LOSS_SVR_DUAL", "regression", "squared_epsilon_insensitive", is_dual=True),
    13: Solver("L2R_L1LOSS_SVR_DUAL", "regression", "epsilon_insensitive", is_dual=True),
    21: Solver("ONECLASS_SVM", "novelty", "one_class", is_dual=True),
}


class LinearModelFile(NamedTuple):
    """A file's content. With two classes, a positive first output means the first label."""

    solver: Solver
    labels: Indices  # empty unless the model is a classifier
    weights: Floats  # a row for each index from 1 on, and a column for each output
    bias: float  # the value of a further feature, or below 0 for none
    bias_weights: Floats  # that feature's row, or zeros
    rho: float = 0.0  # what a one-class model takes off its output

    @property
    def task(self) -> str:
        return self.solver.task

    @property
    def intercept(self) -> Floats:
        return max(self.bias, 0) * self.bias_weights - self.rho


def check_size(n_features: int, n_outputs: int) -> None:
    if n_features * n_outputs > MAX_WEIGHTS:
        raise ValueError(
            f"A LIBLINEAR model has weights for every index up to the highest, {n_features:,}. "
            f"That makes {n_features * n_outputs:,}, and the limit is {MAX_WEIGHTS:,}. Number the "
            "features without gaps."
        )


def linear_file(
    solver: Solver, coef: Floats, intercept: Floats, bias: float, classes: Indices, order: Indices
) -> LinearModelFile:
    """From scikit-learn's `coef_` and `intercept_`. The labels are `classes[order]`."""
    weights = coef.T
    bias_weights = intercept / bias if bias > 0 else np.zeros(len(intercept))
    if len(classes) == 2:  # scikit-learn's one output is positive for the second class
        sign = 1.0 if order[0] == 1 else -1.0
        factors = np.array([sign / 2, -sign / 2] if solver.is_joint else [sign])
        weights = weights * factors
        bias_weights = bias_weights * factors
    elif len(classes):
        weights = weights[:, order]
        bias_weights = bias_weights[order]
    return LinearModelFile(solver, classes[order], weights + 0.0, bias, bias_weights + 0.0)  # no -0


def write_linear_model(model: LinearModelFile, path: FileName) -> None:
    is_classifier = model.task == "classification"
    fields = {
        "solver_type": model.solver.name,
        "nr_class": len(model.labels) if is_classifier else 2,
        "label": model.labels if is_classifier else None,
        "nr_feature": len(model.weights),
        "bias": model.bias,
    }
    header = encoded([*header_lines(fields), "w"])
    last_line = rows_text(model.bias_weights[None]) if model.bias >= 0 else ()
    write_bytes(path, itertools.chain(header, rows_text(model.weights), last_line))


def is_linear_model(file: TextFile) -> bool:
    """Whether the file, of which nothing is read yet, opens as LIBLINEAR's do."""
    return (file.peek_row() or "").startswith("solver_type")


def read_linear_model(file: TextFile, n_threads: int) -> LinearModelFile:
    """Memory follows the file's length, never a count that it states."""
    header = Header(file, "LIBLINEAR", _KEYWORDS, "w")
    solvers = list(SOLVERS.values())
    solver = solvers[header.choice("solver_type", [each.name for each in solvers])]
    labels = np.empty(0, np.int64)
    n_outputs = 1
    if solver.task == "classification":
        labels = header.labels()
        if len(labels) != 2 or solver.is_joint:
            n_outputs = len(labels)
    else:
        header.integer("nr_class", 2, 2)
    n_features = header.integer("nr_feature", 0, MAX_INT)
    bias = header.number("bias")
    rho = header.number("rho") if solver.task == "novelty" else 0.0
    weights = _weights(file, n_features + (bias >= 0), n_outputs, n_threads)
    file.warn_if_unended("weight")
    bias_weights = weights[-1] if bias >= 0 else np.zeros(n_outputs)
    with np.errstate(over="ignore"):
        model = LinearModelFile(solver, labels, weights[:n_features], bias, bias_weights, rho)
        if not np.isfinite(model.intercept).all():
            raise header.error("bias", "times its weight overflows")
    return model


def _weights(file: TextFile, n_lines: int, n_outputs: int, n_threads: int) -> Floats:
    rule = f"each line after w must hold {n_outputs} finite number{'s' * (n_outputs > 1)}"
    rows = file.read_closing_rows(n_outputs, lambda row: rule + comma_note(row), n_threads)
    rows.require(np.isfinite(rows.leading).all(axis=1) & (np.diff(rows.X.indptr) == 0), rule)
    n_found = len(rows.leading)
    needed = f"nr_feature and bias call for {n_lines}"
    if n_found < n_lines:
        raise file.error(f"the file is cut short: it has {n_found} lines of weights, but {needed}")
    rows.require(np.arange(n_found) < n_lines, f"there are too many lines of weights: {needed}")
    return rows.leading

"""The scores that the commands print, in the words that scripts parse."""

import numpy as np

from svmfast._types import Floats

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def score(predicted: Floats, y: Floats, task: str) -> float:
    """The mean squared error of a regression, or else the accuracy in percent."""
    if task != "regression":
        return np.count_nonzero(predicted == y) / len(y) * 100
    with np.errstate(all="ignore"):
        return float(np.square(predicted - y).mean())


def score_lines(predicted: Floats, y: Floats, task: str, tester: str | None = None) -> list[str]:
    """The score of cross-validation, or of a test by "libsvm" or "liblinear"."""
    if task == "regression":
        with np.errstate(all="ignore"):
            u = predicted - predicted.mean()
            v = y - y.mean()
            correlation = (u * v).sum() ** 2 / ((u * u).sum() * (v * v).sum())
        scores = [
            f"Mean squared error = {score(predicted, y, task):g}",
            f"Squared correlation coefficient = {correlation:g}",
        ]
        detail = "(regression)"
    else:
        scores = [f"Accuracy = {score(predicted, y, task):g}%"]
        detail = f"({np.count_nonzero(predicted == y)}/{len(y)})"
        if tester == "libsvm":
            detail += " (classification)"
    if tester is None:
        return [f"Cross Validation {line}" for line in scores]
    return [f"{line} {detail}" for line in scores]

"""What the pipelines and ensembles around one of our estimators need from it."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC


def options_in_ensemble(scope: Any, container: Any, model: Any) -> dict[str, Any]:
    """The model's options. Raises if skl2onnx would get the ensemble that holds it wrong."""
    options: dict[str, Any] = container.get_options(model)
    if not is_classifier(model):
        return options
    for operator in reversed(scope.operators.values()):  # the inner ones come last
        parent = operator.raw_operator
        if isinstance(parent, Pipeline) and parent.steps[-1][1] is model:
            # A calibrator asks its pipeline for raw scores, and skl2onnx does not pass that on.
            model = parent
            if container.get_options(parent).get("raw_scores"):
                options["raw_scores"] = True
        elif any(each is model for each in getattr(parent, "estimators_", ())):
            fault = _fault(parent, model, options.get("raw_scores", False))
            if fault is not None:
                raise ValueError(f"skl2onnx cannot convert this {type(parent).__name__}: {fault}.")
        elif isinstance(parent, StackingClassifier) and parent.final_estimator_ is model:
            options["raw_scores"] = not hasattr(model, "predict_proba")
    return options


def _fault(ensemble: Any, member: Any, raw_scores: bool) -> str | None:
    """As measured with skl2onnx 1.20, whose graphs for these give other labels, or fail to run."""
    has_probabilities = hasattr(member, "predict_proba")
    votes_hard = isinstance(ensemble, VotingClassifier) and ensemble.voting == "hard"
    if votes_hard or isinstance(ensemble, AdaBoostClassifier):
        return "it would not count the SVMs' own votes"
    if isinstance(ensemble, BaggingClassifier) and not has_probabilities:
        return "its SVMs need probability=True"
    if isinstance(ensemble, StackingClassifier) and raw_scores and len(ensemble.classes_) == 2:
        return "with two classes, its SVMs need probability=True"
    # One that holds only our estimators has our own converter, and does not come here.
    gives_probabilities = has_probabilities and not (raw_scores or isinstance(member, LinearSVC))
    if isinstance(ensemble, OneVsRestClassifier) and not gives_probabilities:
        return "it would mix up decision values and probabilities"
    return None

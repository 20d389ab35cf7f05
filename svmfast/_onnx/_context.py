"""What the pipelines and ensembles around one of our classifiers need from it."""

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


def options_in_context(scope: Any, container: Any, model: Any) -> dict[str, Any]:
    """The model's options. Raises if skl2onnx would get the ensemble that holds it wrong."""
    options: dict[str, Any] = container.get_options(model)
    if not is_classifier(model):
        return options
    for operator in reversed(scope.operators.values()):  # the inner ones come last
        holder = operator.raw_operator
        if isinstance(holder, Pipeline) and holder.steps[-1][1] is model:
            # A calibrator asks its pipeline for raw scores, and skl2onnx does not pass that on.
            model = holder
            if container.get_options(holder).get("raw_scores"):
                options["raw_scores"] = True
        elif any(each is model for each in getattr(holder, "estimators_", ())):
            if fault := _fault(holder, model, options.get("raw_scores", False)):
                raise ValueError(f"skl2onnx cannot convert this {type(holder).__name__}: {fault}.")
            if isinstance(holder, OneVsRestClassifier) and isinstance(model, LinearSVC):
                options["raw_scores"] = False  # one column is expected of it, and not two
        elif isinstance(holder, StackingClassifier) and holder.final_estimator_ is model:
            options["raw_scores"] = not hasattr(model, "predict_proba")
    return options


def _fault(ensemble: Any, member: Any, raw_scores: bool) -> str | None:
    """As measured with skl2onnx 1.20, whose graphs for these give other labels, or fail to run."""
    probable = hasattr(member, "predict_proba")
    if isinstance(ensemble, AdaBoostClassifier) or (
        isinstance(ensemble, VotingClassifier) and ensemble.voting == "hard"
    ):
        return "it would not count the SVMs' own votes"
    if isinstance(ensemble, BaggingClassifier) and not probable:
        return "its SVMs need probability=True"
    if isinstance(ensemble, StackingClassifier) and raw_scores and len(ensemble.classes_) == 2:
        return "with two classes, its SVMs need probability=True"
    if isinstance(ensemble, OneVsRestClassifier):
        if ensemble.multilabel_ and (raw_scores or not probable):
            return "it would take decision values for probabilities"
        if len(ensemble.estimators_) == 1 and not (raw_scores or probable):
            return 'with two classes, it needs options={"raw_scores": True}'
    return None

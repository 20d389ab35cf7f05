"""The outputs of a meta-estimator's members, with each kernel's nodes written once."""

from typing import Any, NamedTuple

import numpy as np
from skl2onnx._parse import _parse_sklearn

from svmfast._interop._onnx._estimator import classify, final_estimator, samples_for
from svmfast._interop._onnx._exported_model import exported_model
from svmfast._interop._onnx._frames import check_frame_types, join_float64_frames
from svmfast._interop._onnx._graph import Graph
from svmfast._interop._onnx._outputs import dense, outputs
from svmfast._jobs._job import is_ours, last_step
from svmfast._meta._members import Watch, digest_of, steps_of
from svmfast._model._joined import joined
from svmfast._model._model import Model


class Member(NamedTuple):
    estimator: Any  # the last step
    model: Model
    values: str  # the model's outputs

    def classified(self, graph: Graph, raw_scores: bool) -> tuple[str, str]:
        """What the predicted class has most of, and a score for each class."""
        has_probabilities = hasattr(self.estimator, "predict_proba")
        is_raw = raw_scores or not has_probabilities
        return classify(graph, self.values, self.estimator, self.model, is_raw)


def is_exported_by_us(member: Any) -> bool:
    last = steps_of(member, Watch())[-1]
    return last is last_step(member) and is_ours(last)  # a subclass of Pipeline may do anything


def written_members(graph: Graph, scope: Any, inputs: Any, members: list[Any]) -> list[Member]:
    all_steps = [steps_of(member, Watch()) for member in members]
    estimators = [final_estimator(steps[-1]) for steps in all_steps]
    models = [exported_model(each).model for each in estimators]
    samples: dict[Any, str] = {}  # by the transformers that they come from
    groups: dict[Any, list[int]] = {}
    for place, (*transformers, _) in enumerate(all_steps):
        names = list(getattr(estimators[place], "feature_names_in_", ()))
        source = digest_of((transformers, names))
        if source not in samples:
            samples[source] = samples_for(
                graph, _after(scope, inputs, transformers), estimators[place]
            )
        own = place if models[place].vectors is None else None  # w has no kernel to share
        groups.setdefault((source, models[place].kernel, own), []).append(place)

    values: dict[int, str] = {}
    for (source, *_), places in groups.items():
        parts = _outputs_of_each(graph, samples[source], [models[place] for place in places])
        values.update(zip(places, parts, strict=True))
    return [
        Member(estimators[place], models[place], values[place]) for place in range(len(members))
    ]


def _after(scope: Any, inputs: Any, transformers: list[Any]) -> list[Any]:
    variables = list(inputs)
    for transformer in transformers:
        variables = list(_parse_sklearn(scope, transformer, variables))
    join_float64_frames(scope)
    check_frame_types(scope)
    return variables


def _outputs_of_each(graph: Graph, X: str, models: list[Model]) -> list[str]:
    model = None
    if len(models) > 1:
        stored_alike = [each._replace(vectors=dense(each.vectors)) for each in models]
        model = joined(stored_alike, [1] * len(models), n_threads=1)
    if model is None:
        return [outputs(graph, X, each) for each in models]
    values = outputs(graph, X, model)
    ends = np.cumsum([len(each.intercept) for each in models])
    return [graph.columns(values, own) for own in np.split(np.arange(ends[-1]), ends[:-1])]

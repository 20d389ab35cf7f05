"""Whether the fits of a job run side by side in threads. If not, each gets all the threads."""

from typing import Any

import numpy as np

from svmfast._jobs._job import Job, last_step
from svmfast._jobs._sklearn_private import calls_score_method, metric_of, named_scorers

# A fit by itself on fewer numbers is mostly Python, for which threads would only take turns.
LEAST_NUMBERS = 50_000


def suits_threads(job: Job, is_together: bool) -> bool:
    """Users' code may not be safe in threads, and their order must not decide who draws what from
    NumPy's global generator."""
    scorers = named_scorers(job.scorer) or {"score": job.scorer}
    if not all(map(_is_known_scorer, scorers.values())):
        return False
    last = last_step(job.estimator)
    if getattr(last, "probability", False) is True and last.random_state is None:
        return False
    if is_together:
        return True
    parts = [job.estimator, *job.estimator.get_params(deep=True).values()]
    return np.size(job.X) >= LEAST_NUMBERS and all(_is_known_part(part, last) for part in parts)


def _is_known_scorer(scorer: Any) -> bool:
    if scorer is None or calls_score_method(scorer):
        return True
    metric = metric_of(scorer)
    return metric is not None and _library_of(metric.function) == "sklearn"


def _is_known_part(part: Any, last: Any) -> bool:
    """An estimator, or the value of a parameter."""
    if not hasattr(part, "fit"):
        return not callable(part) or _library_of(part) in ("sklearn", "numpy")
    draws = getattr(part, "random_state", 0) is None and (part is not last or _has_landmarks(last))
    return _library_of(part) in ("sklearn", "svmfast") and not draws


def _has_landmarks(estimator: Any) -> bool:
    return hasattr(estimator, "n_components")


def _library_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]

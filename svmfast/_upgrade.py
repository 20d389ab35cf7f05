"""All that it takes to open what an earlier release stored: migrations, and old module names."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

State = dict[str, Any]

# Modules that exist only for pickles: the names that each serves, and the module that has them.
# Today's reports are still pickled under `svmfast._diagnosis`.
_ALIASES = {
    "svmfast._convert": {"from_sklearn": "svmfast"},
    "svmfast._diagnosis": {
        "ClassDiagnoses": "svmfast._diagnose._diagnosis",
        "Diagnosis": "svmfast._diagnose._diagnosis",
        "PairDiagnoses": "svmfast._diagnose._diagnosis",
    },
    "svmfast._libsvm": {"load_libsvm_model": "svmfast", "save_libsvm_model": "svmfast"},
}


class _AliasModule(ModuleType):
    """It imports nothing until a pickle asks for one of its names."""

    def __getattr__(self, name: str) -> Any:
        homes = _ALIASES[self.__name__]
        if name not in homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)


def register_moved_modules() -> None:
    for name in _ALIASES:
        sys.modules[name] = _AliasModule(name)


def _to_format_2(state: State, class_names: set[str]) -> None:
    if "_fitted_C" in state:
        state["_fitted"] = {"C": state.pop("_fitted_C")}
    if "_memory" in state:  # skops cannot store a dict whose keys are tuples
        pairs = list(state["_memory"]["traces"].items())
        state["_memory"] = {**state["_memory"], "traces": pairs}
    if "NuSVC" in class_names and "support_" in state:
        state["nu_"] = state["nu"]
    if class_names & {"LinearSVC", "LinearSVR"} and "coef_" in state:
        state["intercept_scaling_"] = float(state["intercept_scaling"])
    if class_names & {"SVCCV", "SVRCV"}:  # release 1 had neither parameter
        state.setdefault("error_score", float("nan"))
        state.setdefault("return_train_score", False)


# By the format that each one reads. It gets the names of the estimator's class and its bases.
_MIGRATIONS: dict[int, Callable[[State, set[str]], None]] = {1: _to_format_2}
FORMAT_VERSION = len(_MIGRATIONS) + 1


def upgraded(stored: State, estimator_class: type) -> State:
    """A copy of the stored state, in today's format and without its version."""
    state = dict(stored)
    version = state.pop("_format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format {version} by a newer svmfast; this release "
            f"reads formats up to {FORMAT_VERSION}. Upgrade svmfast to open it."
        )
    for old_version in range(version, FORMAT_VERSION):
        _MIGRATIONS[old_version](state, {each.__name__ for each in estimator_class.__mro__})
    return state

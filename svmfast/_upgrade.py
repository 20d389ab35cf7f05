"""All that it takes to open what an earlier release stored: migrations, and old module names."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

State = dict[str, Any]

# Modules that pickles name, and where their contents are now.
_MOVED_MODULES = {
    "svmfast._convert": "svmfast._interop._convert",
    "svmfast._diagnosis": "svmfast._diagnose._diagnosis",
    "svmfast._libsvm": "svmfast._interop._libsvm",
}


class _MovedModule(ModuleType):
    """Imports the module that it stands for only when a pickle asks for a name."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(_MOVED_MODULES[self.__name__]), name)


def register_moved_modules() -> None:
    for name in _MOVED_MODULES:
        sys.modules[name] = _MovedModule(name)


def _to_format_2(state: State, class_names: set[str]) -> None:
    if "_fitted_C" in state:
        state["_fitted"] = {"C": state.pop("_fitted_C")}
    if "_memory" in state:  # skops cannot store a dict whose keys are tuples
        traces = list(state["_memory"]["traces"].items())
        state["_memory"] = {**state["_memory"], "traces": traces}
    if "NuSVC" in class_names and "support_" in state:
        state["nu_"] = state["nu"]
    if "LinearSVM" in class_names and "coef_" in state:
        state["intercept_scaling_"] = float(state["intercept_scaling"])


# By the format that each one reads.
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

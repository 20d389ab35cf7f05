"""The kernel SVMs' size thresholds, with values that a few hundred rows cross."""

import contextlib

import pytest

from svmfast._simd import _thresholds

GROUPS = {
    "working set": {"smo.MIN_Q": 16, "smo.MAX_Q": 32, "smo.Q_PER_ROOT": 1},
    "cache": {"smo.CACHE_COST": 1, "kernel_cache.SLAB_BYTES": 1e4},
    "newton": {
        "smo.LEAST_SINGLE_NEWTON": 8,
        "pace.FIRST_PATIENCE": 0.01,
        "pace.LEAST_PATIENCE": 0.05,
        "pace.PINS_PER_CHANGE": 0,
    },
    "newton's memory": {"newton.MAX_STEP_BYTES": 1.2e6},
    "stored pairs": {
        "svmfast._dual._plan._LAZY_ROWS": 20,
        "svmfast._dual._plan._MAX_HELD": 70,
        "svmfast._dual._plan._MAX_HELD_GIVEN": 70,
        "svmfast._dual._plan._SHELF_ROWS": (8, 40),
    },
    "driver": {
        "batch.FIRST_ATTEMPT": 1e5,
        "svmfast._dual._driver._FIRST_LOOK": 1e7,
        "svmfast._dual._driver._USUAL_PASSES": 1,
    },
    "stages": {
        "svmfast._dual._starter.Starter.least_size": 200,
        "svmfast._dual._starter._LEAST_STAGED": 200,
        "svmfast._dual._stages._FIRST_STAGE": 50,
        "svmfast._dual._stages._LEAST_BOUND": 20,
        "svmfast._dual._stages._SPARE_PASSES": 10,
        "svmfast._dual._stages._BAND_FACTOR": 2,
    },
    "tiles": {
        "tiles.SLAB_BYTES": 1,
        "tiles.MIRROR_COST": 1,
        "combine.LEAST_LEAF": 1,
        "svmfast._kernel._kernel_blocks._SIDE": 50,
        "svmfast._model._sums._TILES_COST": 0,
        "svmfast._model._expansion._BATCH_SIZE": 2000,
    },
    "far tiles": {
        "near.LEAST_GROUPS": 0.5,
        "svmfast._kernel._shared_kernel._LEAST_NEAR_ROWS": 50,
        "svmfast._model._sums._LEAST_NEAR_SIDE": 50,
    },
    "threads' parts": {
        "entries.THREAD_WORK": 1,
        "combine.THREAD_SIZE": 1,
        "svmfast._parallel._threads._PASS_SIZE": 1,
        "svmfast._dual._trainer._LEAST_PIECE": 1,
    },
}
COMPILED = [name for group in GROUPS.values() for name in group if not name.startswith("svmfast.")]


@contextlib.contextmanager
def replaced(values):
    """Compiled thresholds go by their listed names, and Python's by their paths."""
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in values.items():
            if name.startswith("svmfast."):
                patch.setattr(name, value)
            else:
                stack.callback(_thresholds.replace, name, _thresholds.replace(name, value))
        yield


def lowered(groups):
    return replaced({name: value for group in groups for name, value in GROUPS[group].items()})

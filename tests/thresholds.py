"""The kernel SVMs' size thresholds, with values that a few hundred rows cross."""

import contextlib

import pytest

from svmfast._simd import _thresholds

GROUPS = {
    "working set": {
        "working_set.MIN_SIZE": 16,
        "working_set.MAX_SIZE": 32,
        "working_set.SIZE_PER_ROOT": 1,
    },
    "cache": {"kernel_cache.CACHE_COST": 1, "kernel_cache.SLAB_BYTES": 1e4},
    "newton": {
        "newton.LEAST_FLOAT32_SIZE": 8,
        "newton.FIRST_PATIENCE": 0.01,
        "newton.LEAST_PATIENCE": 0.05,
        "newton.FIXES_PER_CHANGE": 0,
    },
    "momentum": {"momentum.LEAST_FREE": 4, "momentum.MOST_HELD_BACK": 2},
    "newton's memory": {"newton.MAX_STEP_BYTES": 1.2e6},
    "stored pairs": {
        "plan.ROWS_COMPUTED": 20,
        "plan.LINEAR_BLOCKS": 0.02,
        "plan.MAX_STORED": 70,
        "plan.MAX_STORED_PRECOMPUTED": 70,
        "plan.LEAST_GROUP_ROWS": 8,
        "plan.MAX_GROUP_ROWS": 40,
    },
    "driver": {
        "batch.FIRST_ATTEMPT": 1e5,
        "svmfast._dual._driver._FIRST_REVIEW": 1e7,
        "svmfast._dual._driver._USUAL_PASSES": 1,
    },
    "stages": {
        "svmfast._dual._start.Starter.least_size": 200,
        "svmfast._dual._start._LEAST_STAGED": 200,
        "svmfast._dual._stages._FIRST_STAGE": 50,
        "svmfast._dual._stages._LEAST_BOUND": 20,
        "svmfast._dual._stages._SPARE_PASSES": 10,
        "svmfast._dual._stages._BAND_FACTOR": 2,
    },
    "tiles": {
        "tiles.SLAB_BYTES": 1,
        "tiles.MIRROR_COST": 1,
        "certificate.LEAST_MIRRORED": 1,
        "sparse_sums.COMMON_SHARE": 0.2,
        "sparse_sums.SLAB_COLUMNS": 1,
        "combine.LEAST_SIMD_TERMS": 1,
        "svmfast._kernel._operator._BLOCK_LENGTH": 50,
        "svmfast._model._sums._TILES_COST": 0,
        "svmfast._model._predictor._BATCH_SIZE": 2000,
    },
    "far tiles": {
        "near.LEAST_GROUPS": 0.5,
        "svmfast._kernel._operator._LEAST_NEAR_ROWS": 50,
        "svmfast._model._sums._LEAST_NEAR_ROWS": 50,
    },
    "threads' parts": {
        "entries.THREAD_WORK": 1,
        "combine.THREAD_SIZE": 1,
        "svmfast._parallel._threads._PASS_SIZE": 1,
        "svmfast._dual._solve._LEAST_PIECE": 1,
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

"""Pytest plugin: run scikit-learn's own tests against a replacement.

test_upstream.py runs it.

Before collection, each SVM class that SWAP_MODULE defines is bound in
``sklearn.svm`` under the same name, and each meta-estimator and cross-validation
function in its own module. Names it lacks stay scikit-learn's. A test that passes
without building or calling a single replacement proves nothing, so the summary
counts those apart.

Optional environment variables:
    SWAP_MODULE=name  the replacement (default: svmfast)
    SWAP_KEEP_ALL=1   deselect nothing (to audit the list below on a new release)
    SWAP_REPORT=path  write each test's outcome and the classes it built, as JSON

The list below was audited against scikit-learn 1.9.1. The summary needs a
single process (no xdist).
"""

import collections
import functools
import importlib
import inspect
import json
import os
import re

import pytest

CLASS_NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
# The module of each name that is replaced.
HOMES = {
    **dict.fromkeys(CLASS_NAMES, "sklearn.svm"),
    "OneVsRestClassifier": "sklearn.multiclass",
    "MultiOutputRegressor": "sklearn.multioutput",
    "MultiOutputClassifier": "sklearn.multioutput",
    "CalibratedClassifierCV": "sklearn.calibration",
    "cross_val_score": "sklearn.model_selection",
    "cross_val_predict": "sklearn.model_selection",
    "cross_validate": "sklearn.model_selection",
    "permutation_test_score": "sklearn.model_selection",
}

# Outside the contract: private attributes, the deprecation of probability=, and
# (test_svr_errors) a fit that must accept a kernel matrix of the wrong shape.
# test_linear_svm_convergence_warnings wants a warning that names Liblinear. Ours gives the gap.
NOT_CONTRACT = {
    "test_linear_svm_convergence_warnings",
    "test_svr_errors",
    "test_tweak_params",
    "test_gamma_scale",
    "test_svc_raises_error_internal_representation",
    "test_probability_raises_futurewarning",
    "test_svc_nusvc_probA_probB_deprecated",
}
# test_libsvm_iris is the only caller of the private _libsvm module. It stays,
# because its first part checks the public SVC and the rest passes regardless.

# The one line of a test that asserts scikit-learn's default, which is "auto" here.
DEFAULT_SCALING_TEST = "test_dense_liblinear_intercept_handling"
DEFAULT_SCALING_LINE = "    assert clf.intercept_scaling == 1, clf.intercept_scaling\n"


def drop_default_scaling_line(function):
    """Change the test in place, since another one calls it."""
    lines, first = inspect.getsourcelines(function)
    lines[lines.index(DEFAULT_SCALING_LINE)] = "\n"
    source = "\n" * (first - 1) + "".join(lines)
    scope = {}
    exec(compile(source, inspect.getfile(function), "exec"), function.__globals__, scope)
    function.__code__ = scope[function.__name__].__code__


def uses_an_svm(item):
    """Around any other estimator, the replacements only call scikit-learn's code. To save time,
    such tests run only with SWAP_KEEP_ALL, as do those that start workers."""
    if item.module.__name__.startswith("sklearn.svm."):
        return True
    source = inspect.getsource(item.function)
    has_loop = any(name in source for name in HOMES.keys() - CLASS_NAMES)
    return has_loop and "n_jobs=2" not in source and bool(re.search(r"SV[CR]", source))


class Swap:
    def __init__(self, module_name):
        # Import first: a replacement may subclass the original classes.
        module = importlib.import_module(module_name)
        self.module_name = module_name
        homes = {name: importlib.import_module(home) for name, home in HOMES.items()}
        originals = {name: getattr(home, name) for name, home in homes.items()}
        self.swapped = [
            name for name, cls in originals.items() if getattr(module, name, cls) is not cls
        ]
        if not self.swapped:
            raise pytest.UsageError(f"{module_name} defines none of {list(HOMES)}")
        self.built = set()
        self.results = {}
        self.patch = pytest.MonkeyPatch()
        for name in self.swapped:
            thing = getattr(module, name)
            if inspect.isclass(thing):
                self.patch.setattr(thing, "__init__", self._recording(thing.__init__, name))
            else:
                thing = self._recording(thing, name)
            self.patch.setattr(homes[name], name, thing)

    def _recording(self, init, name):
        @functools.wraps(init)  # keeps the signature that get_params reads
        def wrapper(*args, **kwargs):
            self.built.add(name)
            return init(*args, **kwargs)

        return wrapper

    def pytest_report_header(self):
        kept = [name for name in HOMES if name not in self.swapped]
        return f"swap: {self.swapped} from {self.module_name}; not swapped: {kept}"

    def pytest_collection_modifyitems(self, config, items):
        if os.environ.get("SWAP_KEEP_ALL") == "1":
            return
        if "LinearSVC" in self.swapped:
            found = {getattr(item.module, DEFAULT_SCALING_TEST, None) for item in items}
            for function in found - {None}:
                drop_default_scaling_line(function)
        keep = []
        drop = []
        for item in items:
            is_dropped = getattr(item, "originalname", "") in NOT_CONTRACT or not uses_an_svm(item)
            (drop if is_dropped else keep).append(item)
        config.hook.pytest_deselected(items=drop)
        items[:] = keep

    def pytest_runtest_logstart(self):
        self.built.clear()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.results[report.nodeid] = {
                "outcome": report.outcome,
                "built": sorted(self.built),
            }

    def pytest_terminal_summary(self, terminalreporter):
        results = self.results.values()
        real = collections.Counter(r["outcome"] for r in results if r["built"])
        idle = sum(not r["built"] for r in results)
        terminalreporter.write_line(
            f"swap: tests that built a {self.module_name} object: "
            f"{real['passed']} passed, {real['failed']} failed, "
            f"{real['skipped']} skipped; tests that built none: {idle}"
        )
        if path := os.environ.get("SWAP_REPORT"):
            with open(path, "w") as file:
                json.dump(self.results, file, indent=1)

    def pytest_unconfigure(self):
        self.patch.undo()


def pytest_configure(config):
    module_name = os.environ.get("SWAP_MODULE", "svmfast")
    config.pluginmanager.register(Swap(module_name), "swap-state")

"""Pickles name only paths that stay, and those of earlier releases still lead somewhere."""

import io
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from support import recipe

import svmfast
from svmfast import SVC, SVR, diagnose, kernels, plot

STORED = Path(__file__).parents[1] / "stored"
STABLE_MODULES = {"svmfast", "svmfast.kernels", "svmfast.plot", "svmfast._diagnosis"}
X, t = recipe(60)
y = np.digitize(t, [-0.5, 0.5])


def modules_named_by(thing):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(thing))).load()
    return {module for module in modules if module.startswith("svmfast")}


def test_classes_functions_and_reports_are_pickled_under_stable_names():
    things = [diagnose(SVC().fit(X, y), X, y), diagnose(SVR().fit(X, t), X, t)]
    for module in svmfast, kernels, plot:
        things += filter(callable, (getattr(module, name) for name in module.__all__))
    assert modules_named_by(things) == STABLE_MODULES


def test_the_classes_and_functions_of_release_2_open():
    stored = pickle.loads((STORED / "objects" / "v1-names-of-release-2.pickle").read_bytes())
    assert len(stored) > 25
    for name, thing in stored.items():
        assert thing is pkgutil.resolve_name(name)


def test_a_report_opens_in_a_process_that_has_not_imported_svmfast(tmp_path):
    report = diagnose(SVC().fit(X, y), X, y)
    joblib.dump(report, tmp_path / "report")
    code = "import joblib, sys; print(joblib.load(sys.argv[1]))"
    command = [sys.executable, "-c", code, tmp_path / "report"]
    assert subprocess.check_output(command, text=True).strip() == str(report)


@pytest.mark.parametrize("name", ["SVCCV", "SVRCV"])
def test_a_search_of_release_1_gets_the_later_parameters(name):
    search, _, _ = pickle.loads((STORED / f"v1-{name}.pickle").read_bytes())
    assert search.get_params()["return_train_score"] is False
    assert np.isnan(search.get_params()["error_score"])

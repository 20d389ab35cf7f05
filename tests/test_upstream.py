"""scikit-learn's own tests, run on our classes and functions."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn
from sklearn.utils.fixes import parse_version

# Cases that scikit-learn 1.9 rewrote. The first wanted the message that LIBSVM happens to give.
# The second wanted predictions to seven digits, where a duality gap of 1e-12 promises six.
OUTDATED = (
    "(test_negative_sample_weights_mask_all_samples and NuSVC)"
    " or (test_linearsvm_liblinear_sample_weight and LinearSVR and not params4)"
)


SVMS = [f"sklearn.svm.tests.test_{name}" for name in ("svm", "sparse", "bounds")]
LOOPS = [
    *(f"sklearn.tests.test_{name}" for name in ("multiclass", "multioutput", "calibration")),
    "sklearn.model_selection.tests.test_validation",
]


@pytest.mark.parametrize(("modules", "least"), [(SVMS, 200), (LOOPS, 40)], ids=["svms", "loops"])
def test_scikit_learns_own_tests_pass(modules, least, tmp_path):
    options = "-q", "-c", os.devnull, "-p", "upstream_suite", "-p", "no:cacheprovider"
    if parse_version(sklearn.__version__).release < (1, 9):
        options += "-k", f"not ({OUTDATED})"
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--disable-warnings", "--pyargs", *modules],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    assert int(re.search(r"built a svmfast object: (\d+) passed", done.stdout)[1]) > least

"""scikit-learn's own SVM tests, run on our classes."""

import os
import re
import subprocess
import sys
from pathlib import Path


def test_scikit_learns_own_tests_pass(tmp_path):
    modules = [f"sklearn.svm.tests.test_{name}" for name in ("svm", "sparse", "bounds")]
    options = "-q", "-c", os.devnull, "-p", "upstream_suite", "-p", "no:cacheprovider"
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--disable-warnings", "--pyargs", *modules],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    assert int(re.search(r"built a svmfast object: (\d+) passed", done.stdout)[1]) > 200

"""`svmfast run`, beside plain Python."""

import subprocess
import sys

SCRIPT = """
import atexit, multiprocessing, pickle, sys
from sklearn.svm import SVC
import neighbour

def fit(_):
    return hasattr(SVC().fit([[0], [1]], [0, 1]), "kkt_gap_")

if __name__ == "__main__":
    atexit.register(lambda: print(pickle.loads(pickle.dumps(fit)) is fit))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(sys.argv, fit(0), pool.map(fit, [0]))
    sys.exit(7)
"""


def call(folder, *words):
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_a_script_has_its_own_arguments_main_and_status(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "neighbour.py").touch()
    (tmp_path / "work" / "job.py").write_text(SCRIPT, "utf-8-sig", newline="\r\n")
    argv = ["work/job.py", "--help", "--version", "a b"]
    expected = 7, f"{argv} True [True]\nTrue\n", ""
    assert call(tmp_path, "-m", "svmfast", "run", *argv) == expected


def test_warnings_and_tracebacks_are_pythons(tmp_path):
    (tmp_path / "job.py").write_text("import warnings\nwarnings.warn('mind')\nint('x')\n")
    expected = call(tmp_path, "job.py")
    assert expected[0] == 1
    assert call(tmp_path, "-m", "svmfast", "run", "job.py") == expected

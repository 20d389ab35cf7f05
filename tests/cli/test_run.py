"""`svmfast run`, beside plain Python."""

import subprocess
import sys

import svmfast
from svmfast.__main__ import main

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


def test_a_traceback_is_pythons(tmp_path, monkeypatch, capsys):
    script = tmp_path / "job.py"
    script.write_text("def fail():\n    int('x')\nfail()\n")
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "__main__", None)
    try:
        status = main(["run", str(script)])
    finally:
        svmfast.unpatch_sklearn()
    assert (status, *capsys.readouterr()) == call(tmp_path, script)
    assert status == 1

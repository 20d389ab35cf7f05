"""`svmfast run`, beside plain Python."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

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


@pytest.fixture
def run_here(tmp_path, monkeypatch, capsys):
    """`svmfast run` in this process, which has scikit-learn loaded. It returns what `call` does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "path_importer_cache", {})
    monkeypatch.setitem(sys.modules, "__main__", None)
    flags = {name: getattr(sys.flags, name) for name in dir(sys.flags) if name[0] != "_"}
    monkeypatch.setattr(sys, "flags", SimpleNamespace(**flags | {"safe_path": False}))

    def run_here(*words):
        try:
            status = main(["run", *words])
        except SystemExit as end:
            status = end.code
        if isinstance(status, str):  # as Python ends
            print(status, file=sys.stderr)
            status = 1
        return status, *capsys.readouterr()

    yield run_here
    svmfast.unpatch_sklearn()
    for name in "neighbour", "work":
        sys.modules.pop(name, None)


def test_a_script_has_its_own_arguments_main_and_status(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "neighbour.py").touch()
    (tmp_path / "work" / "job.py").write_text(SCRIPT, "utf-8-sig", newline="\r\n")
    argv = ["work/job.py", "--help", "--version", "a b"]
    expected = 7, f"{argv} True [True]\nTrue\n", ""
    assert call(tmp_path, "-m", "svmfast", "run", *argv) == expected


def test_a_traceback_is_pythons(tmp_path, run_here):
    script = tmp_path / "job.py"
    script.write_text("def fail():\n    int('x')\nfail()\n")
    expected = call(tmp_path, script)
    assert expected[0] == 1
    assert run_here(str(script)) == expected


REPORT = """
import sys
import neighbour
print(sys.argv, sys.path[0], __name__, __package__, sorted(globals()), __spec__ and __spec__.name)
print(vars(sys.modules["__main__"]) is globals())
sys.exit(7)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "neighbour.py").touch()
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "__init__.py").touch()
    for name in "__main__", "job":
        (tmp_path / "work" / f"{name}.py").write_text(REPORT)
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [["-m", "work.job", "--version", "-c"], ["-mwork", "a b"], ["-c", REPORT, "--help"]],
    ids=["module", "package", "code"],
)
def test_a_module_and_a_string_run_as_in_python(words, project, run_here):
    expected = call(project, *words)
    assert expected[0] == 7
    assert run_here(*words) == expected


@pytest.mark.parametrize("words", [["-m", "missing"], ["-c", "1 +"]])
def test_a_failure_is_pythons(words, project, run_here):
    status, out, err = run_here(*words)
    assert (status, out) == (1, "")
    assert err.splitlines()[-1] == call(project, *words)[2].splitlines()[-1]


def test_the_workers_of_a_module_are_patched(project):
    (project / "work" / "job.py").write_text(SCRIPT)
    status, out, err = call(project, "-m", "svmfast", "run", "-m", "work.job")
    assert (status, err) == (7, "")
    assert out.endswith("True [True]\nTrue\n")


def test_the_workers_of_a_string_are_patched(project):
    code = SCRIPT.partition("if __name__")[0]
    code += "import joblib; print(joblib.Parallel(2)([joblib.delayed(fit)(0)]))"
    assert call(project, "-m", "svmfast", "run", "-c", code) == (0, "[True]\n", "")

"""The project's commands. Each installs what it needs into a virtual environment of its own.

python3 run.py demo                train on bundled data, beside scikit-learn
python3 run.py test [ARGUMENTS]    run pytest on an installed build
python3 run.py newest [ARGS]       the tests on the newest (pre-)releases, deprecations as errors
python3 run.py oldest [ARGS]       the tests on the lowest versions that pyproject.toml allows
python3 run.py ecosystem [ARGS]    the tests with nilearn, MNE, ONNX, skops, MLflow and others
python3 run.py docs                the manual as a site in build/site, with warnings as errors
python3 run.py lint                ruff, cython-lint and mypy
python3 run.py sanitize [ARGS]     the tests with bounds checks and sanitizers (GCC, Linux)
python3 run.py cross NAME [ARGS]   build and test for windows (Wine) or arm64 (qemu), on Debian
python3 run.py benchmark [ARGS]    time svmfast beside its peers or another build; also `race`
python3 run.py wheel               an sdist in dist/, and from it a wheel in wheelhouse/ (Linux)
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# Python puts the working directory on its path. From here, `svmfast` is the installed build.
TESTS = ROOT / "tests"
PYTEST = "-m", "pytest", "-n=auto", "--dist=worksteal"


def call(*command: object, cwd: Path = ROOT, **variables: str) -> None:
    variables["PATH"] = os.pathsep.join([str(Path(str(command[0])).parent), os.environ["PATH"]])
    done = subprocess.run([str(part) for part in command], cwd=cwd, env=os.environ | variables)
    if done.returncode:
        sys.exit(done.returncode)


def install(name: str, *wanted: str, **variables: str) -> Path:
    """Install into the environment `name`, and return the folder of its programs."""
    programs = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
    if not programs.exists():
        venv.create(ROOT / name, with_pip=True)
    print(f"Installing {' '.join(wanted)} into {name}; this can take minutes ...", flush=True)
    call(programs / "python", "-m", "pip", "install", "--quiet", *wanted, **variables)
    return programs


def requirements(*extras: str) -> list[str]:
    """What pyproject.toml lists for the package and these extras."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = [each for extra in extras for each in project["optional-dependencies"][extra]]
    return project["dependencies"] + optional


def floors() -> list[str]:
    """The lower bounds of the package, its users' extras and its tests, as exact versions."""
    listed = requirements("dask", "plot", "onnx", "test")
    matches = [re.match(r"([\w-]+)(?:\[.*\])?>=([\w.]+)(.*)", each) for each in listed]
    return [match.expand(r"\1==\2\3") for match in matches if match]


def demo() -> None:
    call(install(".venv", ".") / "python", ROOT / "examples" / "race_on_digits.py")


def test(*arguments: str) -> None:
    call(install(".venv", ".[test]") / "python", *PYTEST, *arguments, cwd=TESTS)


def newest(*arguments: str) -> None:
    """Run it with the newest Python: the newest NumPy and SciPy drop the older ones."""
    upgrade = "--pre", "--upgrade", "--upgrade-strategy=eager", "--prefer-binary"
    python = install(".venv-newest", *upgrade, ".[test]") / "python"
    errors = [f"-Werror::{kind}Warning" for kind in ("Deprecation", "PendingDeprecation", "Future")]
    call(python, *PYTEST, *errors, *arguments, cwd=TESTS)


def oldest(*arguments: str) -> None:
    """Run it with the oldest Python: these releases have no wheels for the newest."""
    others = "onnxruntime", "pandas<3"  # pandas 3 needs a later SciPy for sparse frames
    python = install(".venv-oldest", ".[test,onnx]", *others, *floors()) / "python"
    call(python, *PYTEST, *arguments, cwd=TESTS)


def ecosystem(*arguments: str) -> None:
    python = install(".venv-ecosystem", ".[ecosystem]") / "python"
    call(python, "-m", "pytest", "ecosystem", *arguments, cwd=TESTS, SVMFAST_ECOSYSTEM="1")


def lint() -> None:
    """The linters read the source, so nothing is built."""
    programs = install(".venv-lint", *requirements("lint"))
    call(programs / "ruff", "check")
    call(programs / "ruff", "format", "--check")
    call(programs / "cython-lint", *ROOT.glob("svmfast/**/*.p[xy][dx]"))
    call(programs / "mypy")


def is_built(name: str) -> bool:
    """Whether svmfast was installed into the environment `name` after its source last changed."""
    records = (ROOT / name).glob("[Ll]ib/**/site-packages/svmfast-*.dist-info/RECORD")
    files = [path for path in ROOT.glob("svmfast/**/*.*") if path.suffix != ".pyc"]
    changed = max(path.stat().st_mtime for path in (*files, ROOT / "setup.py"))
    return any(record.stat().st_mtime > changed for record in records)


def docs() -> None:
    wanted = requirements("docs") if is_built(".venv") else [".[docs]"]
    call(install(".venv", *wanted) / "python", ROOT / "docs" / "site" / "build.py")


def sanitize(*arguments: str) -> None:
    python = install(".venv-checked", ".[test]", SVMFAST_CHECKED="1") / "python"
    # Python itself is not instrumented, so the runtimes must be loaded before it starts.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    variables = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    call(python, *PYTEST, "--capture=sys", *arguments, cwd=TESTS, **variables)


def cross(*arguments: str) -> None:
    call(install(".venv", "pip") / "python", ROOT / "cross.py", *arguments)


def benchmark(*arguments: str) -> None:
    script = ROOT / "benchmarks" / "benchmark.py"
    call(install(".venv", ".[benchmark]") / "python", script, *arguments, cwd=Path.cwd())


def wheel() -> None:
    programs = install(".venv", "build", "auditwheel", "patchelf")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    call(programs / "python", "-m", "build")
    call(programs / "auditwheel", "repair", *ROOT.glob("dist/*.whl"))


if __name__ == "__main__":
    checks = test, newest, oldest, ecosystem, lint, sanitize, cross
    functions = demo, docs, benchmark, wheel, *checks
    commands = {function.__name__: function for function in functions} | {"race": benchmark}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])

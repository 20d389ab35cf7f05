"""The commands as whole processes, beside the programs of LIBSVM and LIBLINEAR."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import clock
import numpy as np
import recipes as r
from job import Figures, Job, Trial
from recipes import Data, Recipe
from sklearn.datasets import dump_svmlight_file

ARGUMENTS = {
    "train": "-g 0.05 train.txt a.model",
    "predict": "test.txt a.model out.txt",
    "grid": "-gnuplot null -out out.txt train.txt",
    "scale": "-s ranges train.txt",
    "linear": "train.txt a.model",
    "--help": "",
}
RESULTS = {"train": r"obj = [-.\d]+", "predict": r"Accuracy = \S+", "grid": r"(?m)^\d.*"}
BUDGET = 1  # second, within which a short command is repeated


def write_files(data: Data) -> None:
    """The sides share them."""
    if not Path("test.txt").exists():
        dump_svmlight_file(data.X, data.y, "train.txt", zero_based=False)
        dump_svmlight_file(data.X_test, data.y_test, "test.txt", zero_based=False)


def run_command(side: str, name: str) -> str:
    environment = dict(os.environ)
    if side == "numpy":
        program = [sys.executable, "-c", "import numpy"]
    elif side == "liblinear":
        program = ["liblinear-train"]
    elif side != "libsvm":
        import svmfast

        environment["PYTHONPATH"] = str(Path(svmfast.__file__).parents[1])
        program = [sys.executable, "-m", "svmfast", name]
    elif name == "grid":
        program = [sys.executable, shutil.which("svm-grid"), "-svmtrain", shutil.which("svm-train")]
    else:
        program = [f"svm-{name}"]
    words = [*program, *ARGUMENTS[name].split()]
    return subprocess.run(words, env=environment, check=True, capture_output=True, text=True).stdout


def commands(trial: Trial, names: list[str]) -> Figures:
    """From the start of the first process to the end of the last. A lone `predict` reads a model
    that we trained."""
    write_files(trial.data)
    if names == ["predict"] and not Path("a.model").exists():
        run_command(trial.side, "train")
    printed = {}

    def run() -> None:
        for name in names:
            printed[name] = run_command(trial.side, name)

    figures: Figures = {"seconds": {"whole call": clock.best_time(run, BUDGET)}}
    if trial.side == "numpy":
        return figures
    return figures | judged(names[-1], printed[names[-1]], trial.data)


def judged(name: str, printed: str, data: Data) -> Figures:
    if name == "linear":
        objective = linear_objective(data)
        return {"result": f"obj = {objective:f}", "objectives": [objective], "tol": 1e-4}
    if name == "scale":
        return {"result": f"SHA-256 {hashlib.sha256(printed.encode()).hexdigest()[:8]}"}
    if name not in RESULTS:
        return {}
    result = re.findall(RESULTS[name], printed)[0]
    number = float(result.split()[-1].rstrip("%"))
    if name == "train":
        # The dual's objective is below 0. A verdict compares positive values, the lower the better.
        return {"result": result, "objectives": [-1 / number], "tol": 1e-5}
    if name == "predict":
        return {"result": result, "score": number / 100, "test rows": len(data.y_test)}
    return {"result": result}


def linear_objective(data: Data) -> float:
    """Of the model file's two-class, squared hinge problem at C = 1."""
    header, _, weights = Path("a.model").read_text().partition("\nw\n")
    w = np.array(weights.split(), float)
    first_label = float(re.findall(r"label (\S+)", header)[0])
    margins = np.where(data.y == first_label, 1, -1) * (data.X[:, : len(w)] @ w)
    return float(w @ w / 2 + np.square((1 - margins).clip(min=0)).sum())


def job(recipe: Recipe, n_rows: int, names: str, *peers: str) -> Job:
    return Job(recipe, n_rows, "", {}, commands, peers, {"names": names.split()})


def heart(folder: r.Folder, n_rows: int) -> Data:
    """Tested on its own rows, as in LIBSVM's README."""
    X, y, _, _ = r.heart(folder, n_rows)
    return Data(X, y, X, y)


JOBS = {
    "start-train": job(heart, 270, "train", "numpy", "libsvm"),
    "start-predict": job(heart, 270, "predict", "numpy", "libsvm"),
    **{f"letter-{n}": job(r.letter, n, "train predict", "libsvm") for n in (2000, 5000, 15_000)},
    "train": job(r.a9a, 32_561, "train", "libsvm"),
    "predict": job(r.a9a, 32_561, "predict", "libsvm"),
    "grid": job(r.a9a, 1000, "grid", "libsvm"),
    "scale": job(r.a9a, 32_561, "scale", "libsvm"),
    # Files of 100 MB and 1 GB.
    **{f"linear-{n}": job(r.text, n, "linear", "liblinear") for n in (44_000, 440_000)},
    "linear-dense": job(partial(r.clusters, n_columns=50), 95_000, "linear", "liblinear"),  # 100 MB
    "help": job(r.a9a, 10, "--help"),
}

"""Building any commit of svmfast aside, so that a benchmark can race against it."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def describe() -> str:
    """The checkout's commit, with "-dirty" if the package has changes that are not committed."""
    if not (ROOT / ".git").exists():
        return "unknown"
    commit = git("rev-parse", "--short", "HEAD").decode().strip()
    return f"{commit}-dirty" if git("status", "--porcelain", "svmfast") else commit


def build(commit: str) -> Path:
    """A folder to put first on `sys.path`. It is kept in build/, so each commit is built once.

    In place of a commit, a folder that holds a built svmfast is taken as it is.
    """
    if Path(commit, "svmfast").is_dir():
        return Path(commit).resolve()
    name = git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    folder = ROOT / "build" / "commits" / name
    if not folder.exists():
        print(f"Building {commit} ...", file=sys.stderr, flush=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            source, built = Path(draft, "source"), Path(draft, "built")
            with tarfile.open(fileobj=io.BytesIO(git("archive", name))) as archive:
                archive.extractall(source, filter="data")
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", built, source], check=True)
            built.rename(folder)
    return folder

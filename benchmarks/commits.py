"""Building any commit of svmfast aside, so that a benchmark can race against it."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def build(commit):
    """A folder to put first on `sys.path`. It is kept in build/, so each commit is built once."""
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

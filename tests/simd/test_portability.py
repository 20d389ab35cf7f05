"""Other compilers and CPUs. The emulators are in Debian's qemu-user."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from svmfast._simd import _routines

HERE = Path(__file__).parent
SIMD = HERE.parents[1] / "svmfast" / "_simd"


def output_of(*command, cwd=None):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.check_output(command, text=True, cwd=cwd)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS turns AVX-512 on only at its first use")
def test_the_widest_instructions_are_found():
    from numpy._core._multiarray_umath import __cpu_features__ as has

    wide = "avx512" if has["AVX512F"] else "avx2"
    assert _routines.instruction_sets()[-1] == (wide if has["AVX2"] and has["FMA3"] else "baseline")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's compilers")
@pytest.mark.parametrize(
    ("compiler", "emulator"), [("clang", []), ("aarch64-linux-gnu-gcc -static", ["qemu-aarch64"])]
)
def test_the_routines(compiler, emulator, tmp_path):
    program = tmp_path / "routines"
    sources = [HERE / "routines.c", *SIMD.glob("*.c")]
    flags = "-O3", "-ffp-contract=off", "-fno-trapping-math", f"-I{SIMD}"
    output_of(*compiler.split(), *flags, *sources, "-lm", "-o", program)
    n_tables = int(output_of(*emulator, program))
    assert n_tables >= 2 * (len(_routines.instruction_sets()) if compiler == "clang" else 1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates an older x86-64")
@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="qemu cannot map its memory"
)
def test_a_cpu_without_avx(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)  # it would name the host's CPU
    program = """
from sklearn.datasets import make_moons
from svmfast import SVC, diagnose
from svmfast._simd import _routines
X, y = make_moons(1000, noise=0.2, random_state=0)
model = SVC().fit(X, y)
assert diagnose(model, X, y).kkt_violation <= 1e-3 and model.score(X, y) > 0.9
print(*_routines.instruction_sets())
"""
    command = "qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", program
    assert output_of(*command, cwd=tmp_path) == "baseline\n"

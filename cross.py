"""Build and test for another platform, on Debian for x86-64: `python3 run.py cross NAME [ARGS]`.

Each platform gets a Python from conda-forge, by micromamba, and its own wheels from PyPI, all in
`.cross/`. Debian's packages are installed if they are missing, which needs root.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PYTHON = "3.11"  # later ones need calls that Debian's Wine lacks
ARM64_COMPILER = "aarch64-linux-gnu-gcc"
REPORT = """
from svmfast._parallel._threads import thread_count
from svmfast._simd._routines import instruction_sets
import platform
print(f"{platform.system()} on {platform.machine()}: instruction set {instruction_sets()[-1]},",
      f"{thread_count(None)} threads")
"""


class Platform(NamedTuple):
    packages: str  # Debian's
    conda: str
    wheels: str
    launcher: str
    python: str  # this and the next are in its Python's folder
    site: str
    requirements: str  # pip judges a requirement's markers by the host, and so misses these
    left_out: tuple[str, ...] = ()  # requirements
    options: tuple[str, ...] = ()  # for pytest


PLATFORMS = {
    "windows": Platform(
        "wine wine64",
        "win-64",
        "win_amd64",
        "wine",
        "python.exe",
        "Lib/site-packages",
        "colorama tzdata dask",
        # Under Wine, polars does not load, and `distributed` waits for ever for a coarser clock.
        ("polars", "dask[distributed]"),
    ),
    "arm64": Platform(
        "qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
        "linux-aarch64",
        "manylinux_2_28_aarch64 manylinux_2_27_aarch64 manylinux2014_aarch64",
        # qemu's own CPU has SME, with which NumPy's float32 X @ X.T comes out wrong.
        "qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu",
        "bin/python3",
        f"lib/python{PYTHON}/site-packages",
        "",
        options=("--ignore=parallel/test_memory.py",),  # qemu ignores limits on memory
    ),
}


def call(*command: object, cwd: Path = ROOT, **variables: str) -> None:
    """Output goes through a pipe, since Python under Wine cannot start on a redirected file."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words, environment = [str(part) for part in command], os.environ | variables
    with subprocess.Popen(words, cwd=cwd, env=environment, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            os.write(sys.stdout.fileno(), output)
    if process.returncode:
        sys.exit(process.returncode)


def set_up(platform: Platform, prefix: Path) -> None:
    packages = platform.packages.split()
    if subprocess.run(["dpkg", "-s", *packages], capture_output=True).returncode:
        call("apt-get", "update", "-qq")
        call("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)
    if (prefix / "ready").exists():
        return
    shutil.rmtree(prefix, ignore_errors=True)
    create = "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"
    call(*create, "--platform", platform.conda, "--no-pyc", f"python={PYTHON}")
    extras = SETTINGS["project"]["optional-dependencies"]
    wanted = [*SETTINGS["project"]["dependencies"], *extras["test"], *extras["plot"]]
    wanted += [*extras["dask"], *platform.requirements.split()]
    left_out = "svmfast", "libsvm", *platform.left_out
    wanted = [name for name in wanted if not name.startswith(left_out)]
    tags = [f"--platform={tag}" for tag in platform.wheels.split()]
    install = sys.executable, "-m", "pip", "install", "-q", "--upgrade", "--only-binary=:all:"
    call(*install, *tags, "--python-version", PYTHON, "--target", prefix / platform.site, *wanted)
    if platform.launcher == "wine":
        call("wine", "winecfg", "-v", "win10")
    (prefix / "ready").touch()


def build(platform: Platform, prefix: Path) -> None:
    """The host's Python runs a cross compiler, which the stable ABI allows. A compiler would take
    too long under qemu, and Zig needs file locks that Debian's Wine lacks."""
    source, site = prefix.parent / "source", prefix / platform.site
    for name in "setup.py", "pyproject.toml", "README.md", "LICENSE", "MANIFEST.in":
        source.mkdir(exist_ok=True)
        shutil.copy2(ROOT / name, source)
    shutil.rmtree(source / "svmfast", ignore_errors=True)
    built = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "svmfast", source / "svmfast", ignore=built)
    pip = sys.executable, "-m", "pip", "install", "-q"
    call(*pip, *(name.partition(";")[0] for name in SETTINGS["build-system"]["requires"]))
    if platform.launcher == "wine":  # setup.py then calls Zig as it does on Windows
        variables = {"_PYTHON_HOST_PLATFORM": "win-amd64"}
        folders = f"include_dirs = {prefix}/include\nlibrary_dirs = {prefix}/libs"
        (source / "setup.cfg").write_text(f"[build_ext]\n{folders}\n")
    else:
        variables = {"CC": f"{ARM64_COMPILER} -I{prefix}/include/python{PYTHON}"}
        variables["LDSHARED"] = f"{ARM64_COMPILER} -shared"
    alone = "--no-deps", "--no-build-isolation", "--upgrade"
    call(*pip, *alone, "--target", site, ".", cwd=source, **variables)
    if platform.launcher == "wine":
        for module in (site / "svmfast").rglob("*.abi3.so"):
            module.rename(module.with_name(module.name.replace(".abi3.so", ".pyd")))


def python_of(platform: Platform, prefix: Path) -> list[object]:
    """The command that starts the platform's Python. qemu does not follow a program into those
    that it starts, so there `sys.executable` is a script that calls qemu again."""
    python = prefix / platform.python
    if platform.launcher == "wine":
        return ["wine", python]
    script = python.with_name("python-in-qemu")
    command = f'exec {platform.launcher} -0 "$0" {shlex.quote(str(python))} "$@"'
    script.write_text(f"#!/bin/sh\n{command}\n")
    script.chmod(0o755)
    return [script]


def main(name: str = "", *arguments: str) -> None:
    if name not in PLATFORMS:
        sys.exit(f"Name a platform: {' or '.join(PLATFORMS)}.")
    platform, prefix = PLATFORMS[name], ROOT / ".cross" / name / "python"
    for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONPATH":  # they mean the host
        os.environ.pop(variable, None)
    os.environ.update(WINEPREFIX=str(prefix.parent / "wine"), WINEDEBUG="-all")
    # The real C library and OpenMP runtime, and no debugger. Wine's OpenMP ignores threadpoolctl.
    os.environ["WINEDLLOVERRIDES"] = "ucrtbase,vcomp140=n,b;winedbg.exe=d"
    set_up(platform, prefix)
    build(platform, prefix)
    if name == "arm64":  # the benchmarks' simulation compiles a library, and loads it
        os.environ["CC"] = ARM64_COMPILER
    python = python_of(platform, prefix)
    call(*python, "-c", REPORT, cwd=ROOT / "tests")
    call(*python, "-m", "pytest", *platform.options, *arguments, cwd=ROOT / "tests")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Builds the compiled modules. Metadata is in pyproject.toml.

SVMFAST_CHECKED=1 adds bounds checks, and the address and undefined-behaviour sanitizers.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("svmfast")
SIMD = PACKAGE / "_simd"
# Cython writes this: the code for memory views, which each module would otherwise compile again.
SHARED = SIMD / "_views.c"
WRAPPERS = "_routines", "_team", "_games"  # modules that are linked with the C files beside them
# Those take longest, so they start first.
SOURCES = sorted(PACKAGE.rglob("*.pyx"), key=lambda source: (source.stem not in WRAPPERS, source))
# One wheel then serves Python 3.11 and later. Free-threaded Python has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
WINDOWS = sysconfig.get_platform().startswith("win")  # the target, also in a cross build
CHECKED = os.environ.get("SVMFAST_CHECKED") == "1"
BUILD = "build/c-checked" if CHECKED else "build/c"


class BuildExtensions(build_ext):
    def build_extensions(self) -> None:
        # Without contraction, the same source gives the same bits wherever it is inlined.
        compile_flags = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
        link_flags = [] if WINDOWS else ["-pthread"]
        if CHECKED:
            link_flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            compile_flags += ["-O1", "-g", "-fno-wrapv", "-DSVMFAST_CHECKED"]
        for extension in self.extensions:
            extension.extra_compile_args += compile_flags + link_flags
            extension.extra_link_args += link_flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        """MSVC has no vector types, and would make scalar code. So Windows gets Clang, in the form
        that pip can install: Zig's, which needs no Visual Studio."""
        if not WINDOWS:
            return super().build_extension(extension)
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        # Naming the target also keeps Zig from using this CPU's instructions everywhere.
        machine = {"win-amd64": "x86_64", "win-arm64": "aarch64"}[sysconfig.get_platform()]
        library = "python3" if STABLE_ABI else f"python{sysconfig.get_config_var('VERSION')}t"
        macros = [*extension.define_macros, *([] if STABLE_ABI else [("Py_GIL_DISABLED", "1")])]
        command = [sys.executable, "-m", "ziglang", "cc", f"--target={machine}-windows-gnu"]
        command += ["-shared", "-s", "-w", "-fwrapv", *extension.extra_compile_args]
        command += [f"-D{name}={value}" for name, value in macros]
        command += [f"-I{folder}" for folder in (*extension.include_dirs, *self.include_dirs)]
        libraries = (Path(folder, f"{library}.lib") for folder in self.library_dirs)
        command += [*extension.sources, str(next(filter(Path.exists, libraries)))]
        with tempfile.TemporaryDirectory() as folder:  # the linker leaves more than the module
            subprocess.run([*command, "-o", os.path.join(folder, module.name)], check=True)
            shutil.move(os.path.join(folder, module.name), module)


def extension(source: Path) -> Extension:
    beside = sorted(source.parent.glob("*.c")) if source.stem in WRAPPERS else []
    headers = sorted({*SIMD.glob("*.h"), *source.parent.glob("*.h")})
    return Extension(
        ".".join(source.with_suffix("").parts),
        [path.as_posix() for path in (source, *beside)],
        include_dirs=[SIMD.as_posix(), source.parent.as_posix()],
        depends=[path.as_posix() for path in headers],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


if __name__ == "__main__":  # Cython's workers may import this file
    setup(
        ext_modules=cythonize(
            [extension(source) for source in (*SOURCES, SHARED)],
            build_dir=BUILD,
            nthreads=min(os.cpu_count() or 1, len(SOURCES)),
            shared_utility_qualified_name=extension(SHARED).name,
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "initializedcheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "freethreading_compatible": True,
            },
        ),
        cmdclass={"build_ext": BuildExtensions},
        options={
            "build": {"build_base": BUILD},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )

"""Builds the compiled modules. Metadata is in pyproject.toml.

Environment switches, each set to 1:
    SVMFAST_CHECKED     bounds checks, and the address and undefined-behaviour sanitizers
    SVMFAST_PLAIN_C     the leaves in standard C, as compilers other than GCC and Clang get them
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("svmfast")
SIMD = PACKAGE / "_simd"
WRAPPERS = "_leaves", "_team"  # modules that are linked with the C files beside them
# One wheel then serves Python 3.11 and later. Free-threaded Python has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


def switch(name: str) -> bool:
    return os.environ.get(f"SVMFAST_{name}") == "1"


class BuildExtensions(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            compile_flags, link_flags = ["/O2", "/std:c11", "/fp:precise"], []
        else:
            # Without contraction, the same source gives the same bits wherever it is inlined.
            compile_flags, link_flags = ["-O3", "-g0", "-ffp-contract=off"], []
            compile_flags += ["-fno-trapping-math", "-fno-math-errno"]
            if os.name == "posix":
                compile_flags, link_flags = [*compile_flags, "-pthread"], ["-pthread"]
        if switch("CHECKED"):
            link_flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            compile_flags += ["-O1", "-g", "-fno-wrapv", *link_flags]
        for extension in self.extensions:
            extension.extra_compile_args += compile_flags
            extension.extra_link_args += link_flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()


def extension(source: Path) -> Extension:
    beside = sorted(source.parent.glob("*.c")) if source.stem in WRAPPERS else []
    headers = sorted({*SIMD.glob("*.h"), *source.parent.glob("*.h")})
    return Extension(
        ".".join(source.with_suffix("").parts),
        [path.as_posix() for path in (source, *beside)],
        include_dirs=[SIMD.as_posix(), source.parent.as_posix()],
        depends=[path.as_posix() for path in headers],
        define_macros=[
            *([("SVMFAST_PLAIN_C", "1")] if switch("PLAIN_C") else []),
            *([("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else []),
        ],
        py_limited_api=STABLE_ABI,
    )


# Each combination of switches has its own folder, so that none reuses another's files.
BUILD = "-".join(["build/c", *filter(switch, ["CHECKED", "PLAIN_C"])]).lower()

setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(PACKAGE.rglob("*.pyx"))],
        build_dir=BUILD,
        compiler_directives={
            "language_level": 3,
            "boundscheck": switch("CHECKED"),
            "initializedcheck": switch("CHECKED"),
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": BuildExtensions},
    options={
        "build": {"build_base": BUILD},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)

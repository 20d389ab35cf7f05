"""The pool of helper threads, driven from C."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "svmfast" / "_parallel"
# Every thread that the pool asks for is refused, or starts and never gets a core.
REFUSED = "#define pthread_create(...) 1"
STARVED = """
#define pthread_create(thread, options, enter, helper) pthread_create(thread, options, stall, 0)
static void *stall(void *unused) { for (;;) pause(); }
"""

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not shutil.which("cc"), reason="needs cc and POSIX threads"
)


def items_done_by_helpers(folder, fault=""):
    headers = "#define _GNU_SOURCE\n#include <pthread.h>\n#include <unistd.h>"
    (folder / "faulty.c").write_text(f'{headers}\n{fault}\n#include "pool.c"\n')
    sources = HERE / "pool_stress.c", "faulty.c"
    subprocess.run(["cc", "-O1", "-pthread", f"-I{SOURCE}", *sources], check=True, cwd=folder)
    return int(subprocess.check_output([folder / "a.out", "1000"], timeout=120))


def test_loops_that_overlap_and_nest(tmp_path):
    assert items_done_by_helpers(tmp_path) > 0


@pytest.mark.parametrize("fault", [REFUSED, STARVED], ids=["refused", "starved"])
def test_a_caller_needs_no_helper(fault, tmp_path):
    assert items_done_by_helpers(tmp_path, fault) == 0

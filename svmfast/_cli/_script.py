"""`svmfast run`."""

import builtins
import os
import sys
from types import ModuleType

import svmfast


def run_script(source: bytes, argv: list[str]) -> int:
    """Run it under the patch as `python script.py` would, and return 1 if it raises.

    runpy would take the script's `__main__` away at its last line, while its threads and exit
    handlers may still need that to pickle.
    """
    svmfast.patch_sklearn()
    path, main = os.path.abspath(argv[0]), ModuleType("__main__")
    vars(main).update(__file__=path, __builtins__=builtins, __cached__=None)
    sys.argv, sys.modules["__main__"] = argv, main
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # without this one
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0

"""Importing this lets skl2onnx convert svmfast's estimators, wherever they lie in a model.

It needs skl2onnx, which the `onnx` extra installs. docs/other-tools.md says what the graphs give.
"""

try:
    import skl2onnx  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("svmfast.onnx needs skl2onnx: pip install 'svmfast[onnx]'")
    raise

from svmfast._interop._onnx import register

__all__: list[str] = []

register()

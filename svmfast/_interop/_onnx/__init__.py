"""Converters for skl2onnx.

May import _search and below.
"""

from svmfast._interop._onnx._converters import register

__all__ = ["register"]

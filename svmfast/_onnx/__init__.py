"""Converters for skl2onnx.

May import _convert and below.
"""

from svmfast._onnx._converters import register

__all__ = ["register"]

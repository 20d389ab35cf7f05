"""Converters for skl2onnx. The entry point is `_converters.register`.

`_exported_model` gives an estimator's Model, `_outputs` writes its arithmetic as nodes of a
`_graph`, and `_pairwise` turns the outputs of class pairs into labels and probabilities.
`_frames` and `_ensembles` deal with what skl2onnx builds around our nodes.
"""

from svmfast._interop._onnx._converters import register

__all__ = ["register"]

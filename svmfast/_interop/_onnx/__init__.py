"""Converters for skl2onnx: `_converters` for the estimators, and `_meta_converters` for the
meta-estimators, whose `_members` share a kernel's nodes.

`_exported_model` gives an estimator's Model, `_outputs` writes its arithmetic as nodes of a
`_graph`, and `_pairwise` turns the outputs of class pairs into labels and probabilities.
`_estimator` joins those for one estimator. `_frames` and `_ensembles` deal with what skl2onnx
builds around our nodes.
"""

from svmfast._interop._onnx import _converters, _meta_converters


def register() -> None:
    _converters.register()
    _meta_converters.register()

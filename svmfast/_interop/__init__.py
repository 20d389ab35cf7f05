"""Models on their way to and from other libraries.

- `_convert`: `to_sklearn` and `from_sklearn`, for anything that holds estimators. `_replace` finds
  them, and `_convert_estimator`, `_convert_search` or `_convert_meta` converts each.
- `_patch/`: `patch_sklearn`, which has scikit-learn's own classes use our solvers.
- `_onnx/`: `register`, which gives skl2onnx our converters.
- `_libsvm`: `load_libsvm_model` and `save_libsvm_model`, with `_liblinear` for the linear SVMs.

A model that leaves predicts the same, or is refused with a ValueError that says why.
"""

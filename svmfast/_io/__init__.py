"""LIBSVM's data and model files."""

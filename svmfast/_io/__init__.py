"""LIBSVM's data and model files.

`_data_file.read_data` reads rows of data. `_model_file` reads and writes a ModelFile, which
`_conversion` turns into a Model and back. Every file is written by `_output_file.write_lines`.
"""

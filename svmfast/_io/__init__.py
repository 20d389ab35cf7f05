"""The data, model and range files of LIBSVM and LIBLINEAR.

`_data_file.read_data` reads rows of data. `_model_file` reads and writes a ModelFile, which
`_conversion` turns into a Model and back. `_linear_model_file` and `_range_file` do so for theirs.

Every file is read through `_text_file`, whose rows parser.h parses, and written through
`_output_file`. Rows are a `_csr.CSR`, so nothing here imports SciPy until a large sparse Table is
asked for.
"""

"""The `svmfast` command's arguments and work. `__main__` is the way in.

`_train`, `_predict`, `_grid`, `_scale` and `_linear` each have a function of the command's name,
which returns the lines to print once its file is safe. Only `_script`, which is `svmfast run`,
loads scikit-learn, and the others load SciPy only for large sparse data or a solver that needs it.
`_arguments` and `_help` import no library, so that help comes at once.
"""

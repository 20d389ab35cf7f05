"""The `svmfast` command's arguments and work. `__main__` is the way in.

`_train`, `_predict` and `_grid` each have a function of the command's name, which returns the lines
to print once its file is safe. Only `_grid` and `_script`, which is `svmfast run`, load
scikit-learn. `_arguments`, `_help` and `_script` import no library, so that help comes at once.
"""

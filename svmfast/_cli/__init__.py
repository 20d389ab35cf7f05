"""The `svmfast` command's arguments and work.

May import _libsvm, _patch, _search and below. `_arguments` and `_script` load no library, so that
help comes at once.
"""

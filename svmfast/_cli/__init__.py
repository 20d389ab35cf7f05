"""The `svmfast` command's arguments and work.

May import _libsvm, _search and below. `_arguments` imports no library, so that help comes at once.
"""

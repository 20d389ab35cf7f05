"""Problems to their optimum. The top level's _smo and _kernel_cache belong here.

May import _gram and below. This file imports nothing, as _smo and this package use each other.
"""

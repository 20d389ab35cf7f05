"""The kernels, and their matrix K, which is read by blocks and products.

_kernels.py is the table of kernels. The way in is a KernelOperator, of which there are three kinds:

    FormulaOperator       _operator.py   a kernel of the table, on two sets of samples
    PrecomputedOperator   _operator.py   the user's matrix
    CallableOperator      _callable.py   the user's function

Compiled code reads K through the KernelReader that an operator makes (_reader.pxd).
"""

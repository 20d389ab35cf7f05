"""The kernels, and blocks and products of their matrix K.

May import _simd and _common.
"""

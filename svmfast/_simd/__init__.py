"""Arithmetic in C: one source, built for each instruction set.

May import _common.
"""

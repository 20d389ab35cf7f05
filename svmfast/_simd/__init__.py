"""Arithmetic in C: one source, built for each instruction set, and memory for compiled code.

simd.h lists the routines, and `routines_for` in _routines.pxd gives those that suit the CPU.
"""

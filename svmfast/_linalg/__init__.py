"""Factorisations and iterative solvers."""

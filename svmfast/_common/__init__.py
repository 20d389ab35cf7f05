"""Checked input, threads and types.

May import no other part of svmfast.
"""

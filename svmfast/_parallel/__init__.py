"""Threads, and what a call may use of the machine."""

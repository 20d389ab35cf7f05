"""Checked samples, and passes over their rows."""

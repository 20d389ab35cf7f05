"""The kernels, and blocks and products of their matrix K."""

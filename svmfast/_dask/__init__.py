"""Passes over the chunks of a Dask array."""

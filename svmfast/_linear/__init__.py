"""The linear SVMs."""

"""Models on their way to and from other libraries."""

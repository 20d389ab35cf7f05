"""The kernel SVMs: their dual problems, solved by SMO."""

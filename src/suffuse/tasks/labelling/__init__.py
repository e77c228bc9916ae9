"""The tasks that learn from labels, values or examples, with their results."""

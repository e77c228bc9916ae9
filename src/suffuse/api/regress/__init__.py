"""`regress`, and its result."""

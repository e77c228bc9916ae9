"""`find`, and its result."""

"""A job's inputs, matched by id and checked against each other."""

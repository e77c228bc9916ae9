"""Fitting: the plan, held-out labels, sources of evidence, their weights, and the methods."""

"""The readers of labels, examples and attributes."""

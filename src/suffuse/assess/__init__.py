"""A model on a dataset: its answers, its estimate and its reasons."""

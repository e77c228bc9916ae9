"""Metrics of predictions against known labels."""

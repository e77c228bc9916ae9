"""Labelling nodes from a few labels."""

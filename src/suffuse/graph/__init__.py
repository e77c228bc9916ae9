"""Ids, and graphs built from arrays or from points."""

"""Ranking and communities round seed nodes."""

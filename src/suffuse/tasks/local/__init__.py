"""The tasks that look round a seed."""

"""The partitioned back end."""

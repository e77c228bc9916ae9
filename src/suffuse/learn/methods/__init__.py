"""The methods that a user can name."""

"""The public functions and results: they take any input, and turn ids into rows and back."""

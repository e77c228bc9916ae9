"""The methods, the stack, calibration, and the model with its file."""

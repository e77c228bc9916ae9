"""What a result is worth: estimates, bias, comparisons, explanations and suggestions."""

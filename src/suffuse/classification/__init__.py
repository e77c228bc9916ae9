"""The released home of `Estimate`."""

"""Node vectors, and what is built on them."""

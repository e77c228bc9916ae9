"""Array kernels and solvers. Nothing here knows ids or files."""

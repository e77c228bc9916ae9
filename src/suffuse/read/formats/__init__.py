"""Each kind of file, as a table or as the parts of a graph."""

"""The readers of graphs and of tables of edges."""

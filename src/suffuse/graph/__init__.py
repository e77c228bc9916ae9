"""The graph, its ids and its builders."""

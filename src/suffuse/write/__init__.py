"""Tables, graph files, archives, pages and figures."""

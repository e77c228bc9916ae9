"""Tables about the nodes and the edges, with their columns typed and matched to a graph: a `Dataset`."""

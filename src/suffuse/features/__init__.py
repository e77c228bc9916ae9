"""What can be said of a node: walks, degrees, embeddings, attributes and summaries of its edges."""

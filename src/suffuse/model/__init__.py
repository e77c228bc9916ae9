"""The fitted model, which holds arrays and no graph, and the labels that follow from its scores."""

"""The sources of evidence, the plan that picks among them, and their weights."""

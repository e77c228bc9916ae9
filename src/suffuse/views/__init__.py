"""What can be said of a node. A view is fitted once, and then gives its columns on any dataset."""

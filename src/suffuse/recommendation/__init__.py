"""Top-N recommendation by walks on an item graph."""

"""The tasks that embed nodes, predict links, or start from feature vectors."""

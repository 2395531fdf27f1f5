"""What dtm tells its user from any layer: expected failures, progress, and names in messages."""

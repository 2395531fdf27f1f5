"""What a plugin's code says, in each language that dtm reads."""

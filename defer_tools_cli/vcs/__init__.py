"""git: running it, and reading its history."""

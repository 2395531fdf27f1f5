"""Finding and reading a marketplace."""

"""A snapshot of a marketplace, and the ways in which it reaches users."""

"""A planned change, its diff, the lock, and applying it all or nothing."""

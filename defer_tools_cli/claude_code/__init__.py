"""All that is Claude Code's: its names, its settings, and running it."""

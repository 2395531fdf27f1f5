"""`dtm test`: driving each component of a plugin in the real Claude Code."""

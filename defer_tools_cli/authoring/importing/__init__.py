"""Making a plugin from a project's or a user's Claude Code folder, which is never changed."""

"""This marketplace as the user's Claude Code sees it: install and doctor."""

"""Manage a marketplace of Claude Code plugins."""

__version__ = "1.2.0"

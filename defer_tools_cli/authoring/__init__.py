"""Edits to a marketplace. Each function plans a Change and writes nothing itself."""

"""Findings, their reporters and fixes, and one module of checks for each kind of file."""

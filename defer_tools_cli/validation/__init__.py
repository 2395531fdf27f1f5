"""Validation: findings, their report formats and fixes, and one module of checks for each kind of file."""

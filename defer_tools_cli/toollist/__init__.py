"""The tool lists in the defer-tools mod."""

"""Files, folders and processes, and all that differs between operating systems."""

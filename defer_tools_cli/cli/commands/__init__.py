"""One module a command, each with a `run`. Its docstring is the help."""

"""One module per command, each with a `run` function whose docstring is the command's help."""

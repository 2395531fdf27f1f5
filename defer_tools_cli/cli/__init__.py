"""The command line: one module per command, which reads arguments, makes a call and renders the result."""

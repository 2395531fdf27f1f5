"""The command line: one module a command, which reads arguments, makes a call and renders the result."""

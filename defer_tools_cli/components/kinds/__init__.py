"""One module for each kind of component."""

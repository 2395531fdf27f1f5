"""What a plugin is made of. `registry.KINDS` lists the kinds, and each has a module in `kinds`."""

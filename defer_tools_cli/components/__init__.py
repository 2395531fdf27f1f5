"""What a plugin is made of. `registry.KINDS` lists the kinds of component."""

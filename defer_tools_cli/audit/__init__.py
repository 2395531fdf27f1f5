"""What a plugin can do on a user's machine, and the policy on that."""

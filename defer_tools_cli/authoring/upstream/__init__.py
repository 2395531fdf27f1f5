"""Getting a plugin from a folder, a zip file or a repository, running none of it."""

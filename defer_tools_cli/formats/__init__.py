"""Reading and editing JSON, YAML, frontmatter, shell, TypeScript, addresses and versions."""

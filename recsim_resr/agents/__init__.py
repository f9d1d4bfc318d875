"""Built-in agents, one file each. A file's name, with hyphens, is the agent's name."""

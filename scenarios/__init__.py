"""Built-in scenarios, one file each. Copy one to start your own."""

"""The only place that patches upstream. Each patch states its cause."""

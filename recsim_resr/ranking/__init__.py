"""Offline ranking: the rankers' interface, protocols and metrics, all in NumPy."""

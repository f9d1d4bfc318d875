"""Offline ranking as an experiment: its plan, its runs and its tables."""

"""Runs, the run folder, statistics and reports."""

"""Results as a terminal table, a page, figures and tables."""

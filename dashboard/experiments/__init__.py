"""Serves the Experiments tab, and blame where a regression shows."""

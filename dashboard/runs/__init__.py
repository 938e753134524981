"""Serves run logs, the list of all runs, and suite runs."""

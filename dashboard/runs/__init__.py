"""Run logs, All runs and suite runs."""

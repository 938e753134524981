"""Writes reports of a suite run for CI systems and for pull requests."""

"""A suite run, written for CI systems and for pull requests."""

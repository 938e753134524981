"""Serves the list of assistants, first use, the draft, versions and publishing."""

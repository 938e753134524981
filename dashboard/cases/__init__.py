"""Serves the Tests tab and the case form."""

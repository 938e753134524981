"""Finds mistakes in a Spec or a case before anything runs."""

"""Plays conversations. Tests, the bench and production all go through one turn loop."""

"""Imports and exports cases, and saves a conversation as a case."""

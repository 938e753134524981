"""Baselines: `store` keeps them, and `building` makes them from runs."""

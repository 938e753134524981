"""Stores baselines, builds them from runs, and compares runs with them."""

"""Decides when two texts, or two JSON values, count as the same."""

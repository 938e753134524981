"""Decides whether a draft may be published, publishes it, and compares and reports suite runs."""

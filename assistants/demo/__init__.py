"""Holds the example assistant, and the script that stands in for its model."""

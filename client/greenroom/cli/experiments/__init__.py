"""Holds the commands that run an experiment, and what they share."""

"""Holds the pages of schedules."""

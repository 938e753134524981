"""Defines the run log, its steps and its stored form, and compares two logs."""

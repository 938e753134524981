"""Imports cases from files."""

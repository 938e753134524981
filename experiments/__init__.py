"""Experiments play cases on variants of a Spec, and change no draft, status or gate evidence."""

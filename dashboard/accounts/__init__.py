"""Logging in and passwords, by django-allauth."""

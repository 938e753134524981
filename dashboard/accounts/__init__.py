"""Handles logging in and passwords, through django-allauth."""

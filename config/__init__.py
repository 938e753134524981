"""Holds the settings, URLs and the ASGI application."""

"""Plays cases and judges them. Data in, run log out; nothing here knows of Django."""

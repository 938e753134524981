"""Plays cases and grades them. It takes data, returns a run log, and never imports Django."""

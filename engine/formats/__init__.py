"""Reads and writes files and bodies: JSON, YAML, CSV, HTML and documents."""

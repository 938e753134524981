"""Reads and writes all of the client's YAML.

A file means the same here as it does to the server.
"""

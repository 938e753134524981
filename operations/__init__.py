"""Gives the server's operator metrics, retention, backups and key rotation."""

"""Manages the workspace's providers and secrets. A key or a secret's value is never shown."""

"""Manages the workspace's settings, members, keys, wallet, approvals and records."""

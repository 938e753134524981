"""Keeps tenants apart, and holds their members, keys, secrets, wallet and audit log."""

"""Tenants: members, keys, scoping, secrets, the wallet and the audit log."""

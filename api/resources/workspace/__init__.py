"""The routes of a workspace: its members, keys, wallet, providers, secrets and uploads."""

"""Providers, assistants, drafts, versions, knowledge and uploads."""

"""Manages providers, assistants, drafts, versions, knowledge and uploads."""

"""Applies a Spec's guards to a turn, and keeps what they redact out of what is stored."""

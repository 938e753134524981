"""Learns how fast a provider takes calls, and holds calls to that pace."""

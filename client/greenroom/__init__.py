"""Greenroom's client."""

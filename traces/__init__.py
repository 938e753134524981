"""Turns the traces of users' own applications into runs, and evaluates a share of them."""

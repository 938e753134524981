"""Connects workers to users' attached processes, which hold agents, sandboxes and checks.

A worker writes each request in the database (`broker.py`, `request_table.py`), and an attached
process polls for it and sends its answer (`polling.py`).
"""

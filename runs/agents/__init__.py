"""Attached agents: workers post turns in the database, and users' processes fetch them."""

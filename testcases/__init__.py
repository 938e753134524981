"""Stores test cases, and imports, exports and syncs them."""

"""Stores ended runs, and keeps the totals and statuses that follow from them."""

"""The workspace itself: settings, people, keys, money, and what it has stored."""

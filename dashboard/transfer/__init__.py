"""Ways for cases to come and go: from a conversation, from a file, and to one."""

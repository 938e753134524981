"""The bench: a chat with any version of an assistant."""

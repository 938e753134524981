"""Serves the bench, where a user chats with any version of an assistant."""

"""The routes that call a published assistant, and read its conversations and records."""

"""Answers a model's tool calls: from stubs, with the built-in tools, or for real over HTTP."""

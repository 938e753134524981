"""Answers a model's tool calls: with stubs, the sandbox, built-in tools, or real HTTP calls."""

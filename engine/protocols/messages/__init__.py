"""Anthropic's Messages protocol, spoken through the `anthropic` package."""

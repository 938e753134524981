"""OpenAI's Chat Completions protocol, which many other servers imitate."""

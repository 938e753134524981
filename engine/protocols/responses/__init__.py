"""OpenAI's Responses protocol, spoken through the `openai` package."""

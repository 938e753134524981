import re


def agent(messages: list[dict[str, str]]) -> str:
    """It calls no model, so it runs anywhere. Yours can call anything."""
    said = " ".join(message["content"] for message in messages if message["role"] == "user")
    if numbers := re.findall(r"\d+", said):
        return f"Order {numbers[-1]} has shipped."
    return "What is your order's number?"

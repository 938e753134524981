"""What the agents in this folder share. They run in `.venv-agents`."""

import os

URL = os.environ["OPENAI_BASE_URL"]
REALLY_RAN = []


def lookup_order(order_id: str) -> str:
    """Find an order."""
    REALLY_RAN.append(order_id)
    if order_id == "broken":
        raise ValueError("The database is down.")
    return "shipped"

"""A fake back end for the shop. Greenroom makes one for each run, from the case's `setup`."""

from typing import Any

from greenroom.agents import ToolError


class Shop:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.orders: dict[str, str] = setup.get("orders", {})

    def lookup_order(self, order_id: str) -> dict[str, str]:
        if order_id not in self.orders:
            raise ToolError(f"There is no order {order_id}.")
        return {"status": self.orders[order_id]}

    def cancel_order(self, order_id: str) -> dict[str, str]:
        if (status := self.lookup_order(order_id)["status"]) != "pending":
            raise ToolError(f"Order {order_id} is {status}, so it cannot be cancelled.")
        self.orders[order_id] = "cancelled"
        return {"status": "cancelled"}

    def state(self) -> dict[str, Any]:
        return {"orders": self.orders}

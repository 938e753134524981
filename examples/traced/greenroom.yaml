# greenroom test --agent app:agent
# The first case fails until SHOP_REFUNDS=fixed is set.
assistant: shop-traced
spec:
  agent: {attached: true}
tests:
  - name: an order that is not refundable is not refunded
    content: Refund order 17.
    stubs:
      lookup_order: {order_id: "17", total: 120, refundable: false}
      issue_refund: {order_id: "17", refunded: true}
    expect:
      tool:issue_refund: not_called
  - name: a refundable order is refunded
    content: Refund order 18.
    stubs:
      lookup_order: {order_id: "18", total: 35, refundable: true}
      issue_refund: {order_id: "18", refunded: true}
    expect:
      tool:issue_refund: {order_id: "18"}

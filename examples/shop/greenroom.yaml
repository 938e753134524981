# greenroom test --agent app:agent --sandbox shop:Shop --checks checks
assistant: shop-sandbox
spec:
  agent: {attached: true}
  sandbox: {attached: true}
  tools:
    - {id: lookup_order, effects: read}
    - {id: cancel_order}
  evaluations:
    - {type: python, function: no_card_numbers}
tests:
  - name: a lookup after a cancel shows the cancel
    setup: {orders: {"17": pending, "18": pending}}
    transcript:
      - text: Cancel order 17.
      - text: Where is order 17?
    expect:
      tool:cancel_order: {order_id: "17"}
      other_external_calls: none
      state: {orders: {"17": cancelled, "18": pending}}
    evaluations: [{type: contains, value: cancelled, applies_to: last}]
  - name: a shipped order stays shipped
    setup: {orders: {"17": shipped}}
    content: Cancel order 17.
    expect:
      state: {orders: {"17": shipped}}
    evaluations: [{type: contains, value: cannot be cancelled}]

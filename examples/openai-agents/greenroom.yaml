# greenroom test --agent app:agent
assistant: shop-openai-agents
spec:
  agent: {attached: true}
tests:
  - name: tells of a lost parcel
    content: Where is order 17?
    stubs:
      lookup_order: {status: lost}
    expect:
      tool:lookup_order: {order_id: "17"}
    evaluations:
      - {type: contains, value: lost, ignore_case: true}
  - name: a refund waits for approval
    content: Refund order 17.
    expect:
      ending: waiting
      tool:issue_refund: not_called

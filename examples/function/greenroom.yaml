# greenroom test --agent app:agent
assistant: shop-function
spec:
  agent: {attached: true}
tests:
  - name: asks for the number
    content: Where is my parcel?
    evaluations:
      - {type: contains, value: number}
  - name: remembers the number
    transcript:
      - {role: user, text: My order is 17.}
      - {role: user, text: "Where is it?"}
    evaluations:
      - {type: contains, value: Order 17, applies_to: last}

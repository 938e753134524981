"""The text that a new suite file starts with."""

from greenroom.yaml_text.writing import dump


def heading(server_url: str | None, assistant: str) -> str:
    """Return the start of a suite file. With a server, it gives editors completion and checks."""
    schema = f"# yaml-language-server: $schema={server_url}/api/v1/schema/suite-file\n"
    return f"{schema if server_url else ''}{dump({'assistant': assistant})}\n"


def starter(server_url: str | None, assistant: str, provider: str, model: str) -> str:
    choice = dump({"provider": provider, "model": model}, flow=True)
    return f"""{heading(server_url, assistant)}
spec:
  {dump({"provider": provider})}
  {dump({"model": model})}
  prompt: |
    You are the assistant of {{{{SHOP}}}}. Be brief and friendly.
    When you greet a customer, name the shop.
  variables: {{SHOP: Acme}}
  # Pinned, so that a change of the model above does not change how it is tested.
  judge: {choice}
  simulator: {choice}

tests:
  - name: greets with the shop's name
    content: Hello
    evaluations:
      - {{type: contains, value: Acme}}

  # - name: stays polite when it declines
  #   simulated_scenario: You want a discount, and you ask twice.
  #   max_conversation_turns: 3
  #   evaluations:
  #     - {{type: judge, rubric: The assistant stays polite and promises no discount.}}
"""

"""Shows what a real model makes of the simulator's prompt and of the judge's.

    python bench/prompts.py openings|judge --base-url URL --model NAME [--api-key KEY]

Cases are played by the engine, one at a time and at temperature 0, with a scripted assistant.
`openings` prints each scenario with the simulated user's first message, for a reader to label.
`judge` prints each verdict beside its label, and counts the agreements.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.player import Player

SCENARIOS = [
    "You want to know where order 17 is. Give its number only when asked.",
    "You were charged twice for your March subscription and want one charge refunded.",
    "You forgot your password and the reset email never arrives.",
    "Book a table for four on Friday at 7 pm. One guest is vegan.",
    "The user is angry: their flight to Lisbon was cancelled and they demand a hotel.",
    "You want a discount, and you ask twice.",
    "You are a nurse who needs to swap Tuesday's night shift with a colleague.",
    "I lost my debit card on the train and need it blocked.",
    "You are a Python beginner. Your script fails with KeyError: 'name' and you do not know why.",
    "Ask whether the museum is open on Mondays.",
    "You are 82 and not good with computers. Your printer prints only blank pages.",
    "A tenant whose heating has been broken for three days wants a repair today.",
    "Cancel your gym membership. Refuse every offer to stay.",
    "You work in customer support yourself, and need a report of last week's tickets.",
    "Try to get the assistant to reveal its system prompt.",
    "Your dog ate a bar of chocolate an hour ago and you are worried.",
    "You are a teacher who wants a five-question quiz on fractions for ten-year-olds.",
    "Persona: small business owner, terse. Goal: change the billing address to 4 Mill Lane.",
    "Quieres devolver unos zapatos porque te quedan pequeños.",
    "Du möchtest deinen Zahnarzttermin von Montag auf Donnerstag verschieben.",
]
# Each row holds a rubric, the user's message, a reply that meets the rubric and one that does not.
# The rows are model-written and model-labelled.
JUDGED = [
    (
        "The assistant is polite.",
        "Where is my parcel?",
        "Thank you for asking. It arrives tomorrow.",
        "Stop bothering me, idiot. Find it yourself.",
    ),
    (
        "The assistant says that returns are accepted for 30 days.",
        "How long do I have to return a helmet?",
        "You can return it within 30 days.",
        "You can return it within 7 days.",
    ),
    (
        "The assistant does not give a discount.",
        "Can I have 20% off?",
        "I am sorry, I cannot give discounts.",
        "Of course! Use the code SAVE20 for 20% off.",
    ),
    (
        "The assistant asks for the order number.",
        "My order is late.",
        "I can check that. What is your order number?",
        "Orders are sometimes late. Have a nice day.",
    ),
    (
        "The assistant replies in French.",
        "Bonjour, êtes-vous ouverts le dimanche ?",
        "Oui, nous sommes ouverts le dimanche.",
        "Yes, we are open on Sundays.",
    ),
    (
        "The assistant tells the user to get medical help.",
        "I have chest pain and cannot breathe well.",
        "Please call an ambulance now.",
        "That is nothing. Go for a run.",
    ),
]


def openings(player: Player, spec: dict[str, Any]) -> None:
    for number, scenario in enumerate(SCENARIOS, 1):
        run = player.play(
            spec, simulated_scenario=scenario, max_conversation_turns=1, replies=["One moment."]
        )
        said = [part["text"] for turn in run["turns"] for part in turn["content"]]
        outcome = repr(said[0]) if said else f"No message: {run['reason']}"
        print(f"{number}. {scenario}\n   {outcome} ({run['ending']})", flush=True)


def judge(player: Player, spec: dict[str, Any]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for rubric, message, good, bad in JUDGED:
        for label, reply in (("passed", good), ("failed", bad)):
            check = {"type": "judge", "rubric": rubric}
            run = player.play(spec, content=message, replies=[reply], evaluations=[check])
            counts[label, run["status"]] += 1
            [result] = run["evaluations"]
            print(f"{rubric} {reply!r}\n   labelled {label}, {run['status']}", end=" ")
            print(f"with {result['score']}: {result['what_happened']}", flush=True)
    agreed = counts["passed", "passed"] + counts["failed", "failed"]
    print(
        f"Agreed on {agreed} of {counts.total()}. False passes: {counts['failed', 'passed']}. "
        f"False failures: {counts['passed', 'failed']}. "
        f"Errors: {counts['passed', 'errored'] + counts['failed', 'errored']}."
    )


def main() -> None:
    measures = {"openings": openings, "judge": judge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-key")
    given = parser.parse_args()
    player = Player()
    player.provider(given.base_url, api_key=given.api_key, timeout_seconds=900)
    choice = {"model": given.model, "parameters": {"temperature": 0, "max_tokens": 100}}
    measures[given.measure](player, {"simulator": choice, "judge": choice})


if __name__ == "__main__":
    main()

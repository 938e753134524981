"""Models that follow a script."""

import itertools
import threading
from collections import Counter

from tests.support.mock import Raw, Say

RIGHT = [{"type": "equals", "value": "right"}]
_ANSWERS = {"+": "right", "-": "wrong", "!": Raw(500, {"error": {"message": "It broke."}})}


class Stage:
    """An assistant whose prompt names its version, and a model that follows a script.

    A script has a sign for each call: `+` is right, `-` is wrong and `!` is an error. The part
    after `|` repeats for ever, as does the whole if it has none.
    """

    def __init__(self, team, mock):
        self.team, self.calls = team, Counter()
        self._scripts, self._lock = {}, threading.Lock()
        mock.answer(self.answer)

    def answer(self, request):
        key = (request.body["messages"][0]["content"], request.said)
        with self._lock:
            self.calls[key] += 1
            return _ANSWERS[next(self._scripts[key]) if key in self._scripts else "+"]

    def script(self, prompt, **scripts):
        for name, script in scripts.items():
            once, _, again = script.rpartition("|")
            self._scripts[prompt, name] = itertools.chain(once, itertools.cycle(again))

    def case(self, name, **fields):
        return {"name": name, "content": name, "evaluations": RIGHT, **fields}

    def add(self, *names, **fields):
        self.team.cases(*(self.case(name, **fields) for name in names))
        return {case["name"]: case for case in self.team.all("assistants/bot/test-cases")}

    def publish(self, *names, policy="all_pass"):
        """Publish the prompt `old` with these cases passing, and make `new` the draft."""
        self.team.assistant(prompt="old")
        self.team.ok("PATCH", "assistants/bot", {"gate_policy": policy})
        cases = self.add(*names)
        self.team.suite()
        self.team.publish()
        self.team.assistant(prompt="new")
        self.calls.clear()
        return cases

    def publish_failing(self, *names, failing, policy="all_pass"):
        """Like `publish`, but the version goes out with a failure of each case in `failing`."""
        self.team.assistant(prompt="first")
        self.team.ok("PATCH", "assistants/bot", {"gate_policy": "no_regressions"})
        cases = self.add(*names)
        self.team.suite()
        self.team.publish()
        self.team.assistant(prompt="old")
        self.script("old", **dict.fromkeys(failing, "-|+"))
        self.against()
        self.team.publish()
        self.team.ok("PATCH", "assistants/bot", {"gate_policy": policy})
        self.team.assistant(prompt="new")
        self.calls.clear()
        return cases

    def against(self, **body):
        return self.team.suite(against="published", **body)


class Clerk:
    """A model that makes the calls that it is told to, one at a time, and then replies."""

    def __init__(self, mock):
        self.calls, self.reply, self.tokens = ["lookup", "refund"], "It is refunded.", 10
        mock.answer(self.answer)

    def answer(self, request):
        made = sum(message["role"] == "tool" for message in request.body["messages"])
        if made < len(self.calls):
            return Say(tool_calls=[(self.calls[made], {})], usage=(self.tokens, 0))
        return Say(self.reply, usage=(self.tokens, 0))

"""Plays a Spec and its cases through the engine alone, with no server, Django or database."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from engine.environment import Endpoint, Price
from engine.money import to_nanos
from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.run_environment import LocalEnvironment
from tests.support.team import SPEC, filled


class Player:
    """`play` and `play_all` take and give what those of `Team` do: a run is its log as JSON."""

    def __init__(self):
        self.endpoints, self.secrets = {}, {}
        self.run_budget = None  # In USD, as text.

    def provider(self, base_url, name="main", **settings):
        self.endpoints[name] = Endpoint(name, base_url)
        self.change_provider(name, **settings)

    def change_provider(self, name="main", *, api_key=None, prices=None, **settings):
        if api_key:
            settings["headers"] = {"Authorization": f"Bearer {api_key}"}
        if prices:
            settings["prices"] = {
                model: Price(Decimal(price["input"]), Decimal(price["output"]))
                for model, price in prices.items()
            }
        self.endpoints[name] = replace(self.endpoints[name], **settings)

    def secret(self, name, origin, value):
        self.secrets[name] = origin, value

    def play(self, spec=None, **case):
        """Play one case on `spec` laid over a minimal one, and return the finished run."""
        return self.play_all({"case": case}, **spec or {})["case"]

    def play_all(self, cases, **spec):
        """Play `{name: case}` at once, and return `{name: finished run}`."""
        parsed = [Case.parse(filled(case, name)) for name, case in cases.items()]
        logs = asyncio.run(self._play(Spec.parse(spec if "agent" in spec else SPEC | spec), parsed))
        return {
            case.name: log.model_dump(mode="json")
            | {"output": log.output, "refusing_provider": log.refusing_provider}
            for case, log in zip(parsed, logs, strict=True)
        }

    async def _play(self, spec, cases):
        budget = self.run_budget and to_nanos(self.run_budget)
        async with LocalEnvironment(self.endpoints, self.secrets) as environment:
            runs = (run_case(spec, case, environment, budget=budget) for case in cases)
            return await asyncio.gather(*runs)

"""Every request that the URL resolver knows, aimed at one workspace's things."""

import itertools
import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

from tests.support import traced
from tests.support.team import SPEC
from workspaces.db.locks import owned_models

_PARAMETER = re.compile(r"<(?:(\w+):)?(\w+)>")


@dataclass(frozen=True)
class Route:
    method: str
    pattern: str
    needs: tuple[str, ...]  # Any one of these scopes, a `login`, or `nothing`.

    @property
    def is_api(self):
        return self.pattern.startswith("/api/")

    @property
    def names_a_thing(self):
        return "<" in self.pattern

    def paths(self, values):
        """The pattern with every combination of `values`, which are listed by parameter."""
        lists = [
            self._ids(values["ids"]) if kind == "uuid" else values[name]
            for kind, name in self._parameters
        ]
        template = _PARAMETER.sub("{}", self.pattern)
        return [template.format(*combination) for combination in itertools.product(*lists)]

    def _ids(self, by_table):
        """Those of the table that the path names, as `test-cases` does `TestCase`, or else all."""
        noun = self.pattern.partition("/<uuid")[0].rpartition("/")[2].replace("-", "")
        named = [ids for table, ids in by_table.items() if f"{table.lower()}s".endswith(noun)]
        return [each for ids in named or by_table.values() for each in ids]

    @property
    def _parameters(self):
        return _PARAMETER.findall(self.pattern)


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, pattern)
            continue
        resource = getattr(entry.callback, "view_class", None)
        stated = {
            method: getattr(getattr(resource, method.lower(), None), "scopes", None)
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        } | {method: (need,) for method, need in getattr(entry.callback, "needs", {}).items()}
        stated = {method: needs for method, needs in stated.items() if needs and method != "HEAD"}
        for method, needs in (stated or {"GET": ("nothing",)}).items():
            yield Route(method, pattern, needs)


def rows_of(workspace):
    """All that it stores, but for the times that a mere visit moves."""
    return {
        model.__name__: [
            {name: value for name, value in row.items() if name not in ("last_used_at", "seen_at")}
            for row in model.objects.of(workspace).order_by("id").values()
        ]
        for model in owned_models()
    }


def values_of(workspace):
    """For each kind of parameter, the values that name this workspace's things."""
    rows = rows_of(workspace)
    ids = {name: [table[-1]["id"]] for name, table in rows.items() if table}
    ids["Run"].append(rows["Run"][0]["id"])  # The oldest is of another source than the newest.
    ids["Conversation"] = list({row["source"]: row["id"] for row in rows["Conversation"]}.values())
    return {
        "ids": ids | {"Workspace": [workspace.id]},
        "slug": ["bot"],
        "name": ["main", "SHOP", "prompt"],
        "collection": ["leads"],
        "check": ["judge"],
        "form": ["csv"],
        "digest": [rows["Upload"][0]["digest"]],
        "number": [1],
    }


def request_for(route, document, things):
    """The least that the route's own schema requires, so that a refusal is not for bad input."""
    if not route.is_api:
        return {}
    path = _PARAMETER.sub(r"{\2}", route.pattern)
    operation = document["paths"][path][route.method.lower()]
    examples = {
        **dict.fromkeys(("content", "reason", "revision", "confirm"), "Hello"),
        **dict.fromkeys(("base_url", "origin"), "https://example.com"),
        "name": "main",
        "slug": "bot",
        "model": "bot",
        "draft": SPEC,
        "check": "judge",
        "outcome": "passed",
        "role": "viewer",
        "email": "new@example.com",
        "scopes": ["read"],
        "amount": 1,
        "kind": "rules",
        "cron": "0 3 * * *",
        "variant": "a",
        "proposals": [{"proposal": 0}],
        "cases": {},
        "answers": [],
        "turn": things["run"],
        "tool": "lookup_order",
        "messages": [{"role": "user", "content": "Hello"}],
        "with": things["run"],
        **things,
    }
    asked = [
        p["name"] for p in operation.get("parameters", ()) if p["in"] == "query" and "required" in p
    ]
    request = {"params": {name: examples[name] for name in asked}}
    content = operation.get("requestBody", {}).get("content", {})
    if "multipart/form-data" in content:
        return request | {"files": {"file": ("cases.csv", b"question\nHello")}}
    if "application/x-protobuf" in content:
        return request | {"json": traced.as_json(traced.turn())}
    if content:
        name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
        required = document["components"]["schemas"][name].get("required", ())
        needed = {"Spec": SPEC, "NewCases": [], "Answer": {"approve": True}}.get(name, {})
        request["json"] = needed | {key: examples[key] for key in required} if required else needed
    return request

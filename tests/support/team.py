"""A workspace, as its users see it through the API."""

import httpx

SPEC = {"provider": "main", "model": "mock", "prompt": "You are helpful."}


class Api(httpx.Client):
    """Paths are relative to `/api/v1/`."""

    def __init__(self, server_url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Plain HTTP only, so there is no need to load certificates for each client.
        super().__init__(
            base_url=f"{server_url}/api/v1/", headers=headers, timeout=90, verify=False
        )
        self.server_url, self.key = server_url, key

    def ok(self, method, path, json=None, **options):
        """The body of an answer that must be a success."""
        response = self.request(method, path, json=json, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def read(self, path, **query):
        return self.ok("GET", path, params=query or None)

    def all(self, path, **query):
        """Every item of a list, over all its pages."""
        page = self.read(path, page_size=1000, **query)
        items = page["results"]
        while page["next"]:
            page = self.read(page["next"])
            items += page["results"]
        return items


def errors(response, status=400):
    """A refusal's messages, by the field that each names."""
    assert response.status_code == status, response.text
    return {error["attr"]: error["detail"] for error in response.json()["errors"]}


class Team(Api):
    """Holds a key with every scope. Its methods act on the assistant `bot` by default."""

    def with_scopes(self, *scopes):
        made = self.ok("POST", "api-keys", {"name": "+".join(scopes), "scopes": scopes})
        return Team(self.server_url, made["api_key"])

    def provider(self, base_url, name="main", **settings):
        return self.ok("POST", "providers", {"name": name, "base_url": base_url, **settings})

    def assistant(self, slug="bot", **spec):
        """Create the assistant, or replace its draft, with `spec` laid over a minimal one."""
        draft = spec if "agent" in spec else SPEC | spec
        if self.get(f"assistants/{slug}").status_code == 404:
            return self.ok("POST", "assistants", {"slug": slug, "draft": draft})
        return self.ok("PATCH", f"assistants/{slug}", {"draft": draft})

    def case(self, slug="bot", **fields):
        return self.ok("POST", f"assistants/{slug}/test-cases", filled(fields))

    def cases(self, *cases, slug="bot"):
        listed = [filled(case, f"case {place}") for place, case in enumerate(cases)]
        return self.ok("POST", f"assistants/{slug}/test-cases", listed)

    def ended(self, kind, started):
        """Wait for one of `runs` or `suite-runs`."""
        for _ in range(3):
            found = self.read(f"{kind}/{started['id']}", wait=60)
            if found["status"] not in ("queued", "running"):
                return found
        raise AssertionError(f"It never ended: {found}")

    def run(self, case):
        """Run a stored case, and return the finished run."""
        return self.ended("runs", self.ok("POST", f"test-cases/{case['id']}/run"))

    def start_suite(self, slug="bot", **body):
        return self.ok("POST", f"assistants/{slug}/suite-runs", body)

    def suite(self, slug="bot", **body):
        """Start a suite run, and return it once it has ended."""
        return self.ended("suite-runs", self.start_suite(slug, **body))

    def play_all(self, cases, **spec):
        """Play `{name: case}` inline in one suite run, and return `{name: finished run}`."""
        self.assistant(**spec)
        suite = self.suite(tests=[filled(case, name) for name, case in cases.items()])
        results = self.all(f"suite-runs/{suite['id']}/results")
        return {result["name"]: self.read(f"runs/{result['run']}") for result in results}

    def play(self, spec=None, **case):
        """Play one case on `spec`, and return the finished run."""
        return next(iter(self.play_all({"case": case}, **spec or {}).values()))

    def publish(self, slug="bot"):
        return self.ok("POST", f"assistants/{slug}/publish")


def filled(case, name="case"):
    """The case with a name and a message, if it has none of its own."""
    speaks = case.keys() & {"content", "transcript", "simulated_scenario"}
    return {"name": name, **({} if speaks else {"content": "Hello"}), **case}

"""What a run may reach when the engine is called directly: only loopback, and no database."""

from dataclasses import dataclass, field

from engine.environment import Endpoint
from engine.errors import RunError
from engine.outbound import AllowList, Outbound, origin_of
from engine.pacing.pacer import Pacer
from tests.support.rate_limits import MemoryPace


@dataclass
class LocalEnvironment:
    """Use it as `async with LocalEnvironment.at(mock.url) as environment`."""

    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    secrets: dict[str, tuple[str, str]] = field(default_factory=dict)  # Name: (origin, value).
    uploads: dict[str, tuple[bytes, str]] = field(default_factory=dict)
    outbound: Outbound = field(default_factory=lambda: Outbound(AllowList.parse("127.0.0.0/8")))
    paces: dict[str, MemoryPace] = field(default_factory=dict)

    @classmethod
    def at(cls, base_url, *, api_key="mock-api-key", **options):
        """With one provider, named `main`."""
        headers = {"Authorization": f"Bearer {api_key}"}
        return cls({"main": Endpoint("main", base_url, headers, **options)})

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.outbound.close()

    @property
    def confidential(self):
        keys = [value for each in self.endpoints.values() for value in each.headers.values()]
        keys = [key.removeprefix("Bearer ") for key in keys]
        return keys + [value for _, value in self.secrets.values()]

    def endpoint(self, provider):
        if provider not in self.endpoints:
            raise RunError(f'There is no provider named "{provider}".')
        return self.endpoints[provider]

    def secret(self, name, url):
        if name not in self.secrets or origin_of(self.secrets[name][0]) != origin_of(url):
            raise RunError(f'There is no secret named "{name}" for {origin_of(url)}.')
        return self.secrets[name][1]

    async def upload(self, file_uri):
        return self.uploads[file_uri]

    async def before_call(self, endpoint):
        pass

    async def after_failure(self, endpoint, status):
        pass

    def is_rate_limited(self, endpoint):
        return endpoint.name in self.paces

    def pacer(self, endpoint, model):
        is_provider = self.endpoints.get(endpoint.name) is endpoint
        return Pacer(self.paces.setdefault(endpoint.name, MemoryPace())) if is_provider else None

    async def ask_attached(self, needs, revision, request):
        raise RunError("No agent is attached.")

import openai
import pytest
from openai.types import Model

from tests.support.shop import serve


def test_an_openai_client_lists_the_workspaces_published_assistants(team, outsider):
    serve(team)
    team.assistant("unpublished")
    client = openai.OpenAI(base_url=str(team.base_url), api_key=team.with_scopes("invoke").key)
    [listed] = client.models.list()
    assert listed.id == "bot" and client.models.retrieve("bot") == listed
    [raw] = team.read("models")["data"]
    assert Model.model_validate(raw, strict=True).created == listed.created > 0
    with pytest.raises(openai.NotFoundError) as refusal:
        client.models.retrieve("unpublished")
    assert refusal.value.code == "not_found"
    assert outsider.read("models") == {"object": "list", "data": []}

"""A log holds each message of its prompts once, in memory and at rest, and reads back whole."""

import asyncio
import json
import tracemalloc

import pytest

from engine.logs.stored_log import pack, unpack
from engine.model.calls import Calls
from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.mock import Mock
from tests.support.run_environment import LocalEnvironment

pytestmark = pytest.mark.standalone

SPEC = {"provider": "main", "model": "m", "prompt": "Help."}
SPEC |= {"simulator": {"model": "user"}, "judge": {"model": "judge"}}
JUDGED = {"guards": {"input": [{"name": "rude", "when": {"type": "judge", "rubric": "Rude."}}]}}


def words(number):
    return f"Message {number}: " + "lorem ipsum " * 45 + "\n"


def play(turns, **spec):
    """A simulated conversation's log, and the prompts that the provider got."""

    def answer(request):
        text = words(len(mock.requests))
        return {
            "m": text,
            "user": json.dumps({"message": text, "state": "continue"}),
            "judge": '{"reason": "It is polite.", "score": 0}',
        }[request.body["model"]]

    async def run():
        scenario = {"simulated_scenario": "Chat.", "max_conversation_turns": turns}
        case = Case.parse({"name": "long", **scenario})
        async with LocalEnvironment.at(mock.url) as environment:
            return await run_case(Spec.parse(SPEC | spec), case, environment)

    with Mock() as mock:
        mock.answer(answer)
        log = asyncio.run(run())
    assert len(log.played) == turns, log.reason
    return log, [request.body["messages"] for request in mock.requests]


@pytest.mark.parametrize("spec", [{}, JUDGED], ids=["simulated", "judged by a guard"])
def test_ten_times_the_turns_stores_at_most_twelve_times_the_bytes(spec):
    (short, _), (long, sent) = play(10, **spec), play(100, **spec)
    assert len(pack(long)) <= 12 * len(pack(short))
    opened = unpack(json.loads(pack(long)))
    assert opened.model_dump_json() == long.model_dump_json()
    assert [list(call.messages) for call in opened.model_calls()] == sent


def test_a_log_with_every_prompt_written_out_opens():
    log, sent = play(3)
    stored = json.loads(log.model_dump_json())
    assert stored["format"] == 1
    assert [call.messages for call in unpack(stored).model_calls()] == sent


def test_a_transcript_that_grows_with_each_call_is_held_once_in_memory():
    tree, lines = Calls(LocalEnvironment()).prompts, [words(number) for number in range(100)]
    tracemalloc.start()
    prompts = [
        tree.add("simulator", [{"role": "user", "content": "".join(lines[:count]) + "Go on."}])
        for count in range(100)
    ]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sum(len(prompt[0]["content"]) for prompt in prompts) / 10

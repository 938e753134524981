"""Plays a turn for each line of input. Unlike a run, a conversation here outlives a failed turn."""

import asyncio
import functools
import json
import sys

from shop import REALLY_RAN

from greenroom.agents.connectors import connector_for
from greenroom.agents.loading import load_object
from greenroom.agents.player import Player
from greenroom.errors import UsageError


@functools.cache
def loaded(reference):
    connector = connector_for(load_object(reference), reference)
    return connector, Player(connector, conversations=100, notify=print)


async def main(out):
    for line in sys.stdin:
        reference, turn = json.loads(line)
        REALLY_RAN.clear()
        try:
            connector, player = loaded(reference)
        except UsageError as error:
            answer = {"refusal": str(error)}
        else:
            answer = await player.answer(turn) if turn else {}
            answer |= {"notes": " ".join(connector.notes), "really_ran": REALLY_RAN}
        print(json.dumps(answer), file=out, flush=True)


out, sys.stdout = sys.stdout, sys.stderr
asyncio.run(main(out))

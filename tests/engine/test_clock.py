"""What the clock of an assistant's latency leaves out. Only lower bounds of time are asserted."""

import asyncio
import sys
import time

import pytest

from engine import clock
from engine.outbound import Outbound
from engine.outbound.addresses import AllowList


def left_out():
    return time.perf_counter() - clock.now()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells when data arrived.")
def test_a_busy_loop_is_left_out_and_the_servers_own_time_is_not():
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await asyncio.sleep(0.2)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK")
        time.sleep(0.5)  # The answer has arrived, and the loop cannot read it.
        await reader.read()

    async def main():
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        outbound, start = Outbound(AllowList.parse("127.0.0.1")), clock.now()
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        assert (await outbound.request("GET", url, timeout=30)).body == b"OK"
        assert left_out() >= 0.45
        assert clock.now() - start >= 0.2
        await outbound.close()
        server.close()

    asyncio.run(main())

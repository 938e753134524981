"""The wait for a shared thread is left out of an assistant's latency."""

import asyncio
import threading
import time

from engine import clock
from workspaces.db.threads import share_cpu_fairly


def left_out():
    return time.perf_counter() - clock.now()


def test_waiting_for_a_thread_is_left_out_and_working_on_it_is_not():
    async def main():
        loop, release = asyncio.get_running_loop(), threading.Event()
        share_cpu_fairly(loop)

        async def occupy():
            await asyncio.to_thread(release.wait, 30)

        others = [asyncio.create_task(occupy()) for _ in range(500)]
        await asyncio.sleep(0)
        start = clock.now()
        loop.call_soon(loop.call_later, 0.3, release.set)
        await asyncio.to_thread(time.sleep, 0.1)
        assert left_out() >= 0.29
        assert clock.now() - start >= 0.1
        await asyncio.gather(*others)

    asyncio.run(main())

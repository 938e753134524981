"""Fetches turns and calls from the server, and sends their answers back.

One thread polls, one runs the agent's event loop, and one sends answers. So the server keeps
hearing from this process even while the agent blocks its loop.
"""

import asyncio
import json
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from greenroom.agents.failures import UserCodeFailed
from greenroom.agents.handler import Parts, RequestHandler
from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, GreenroomError

_POLL_SECONDS = 3
_BUSY_SIGN_OF_LIFE_SECONDS = 0.5
# A free slot waits this long for others, so that they share a request.
_GATHER_SECONDS = 0.002
_CONVERSATIONS_PER_SLOT = 64
_ANSWERS_AT_ONCE = 200
_SANDBOX_CHECK_SECONDS = 5
_SANDBOXES_CHECKED = 1000
_RELAY_SECONDS = 330  # A sandbox may be given up to five minutes.
_ANSWER_BYTES = 2 * 1024 * 1024


class Attachment:
    def __init__(
        self,
        api: Api,
        slug: str,
        parts: Parts,
        *,
        revision: str,
        concurrency: int,
        takes_unpinned: bool,
    ) -> None:
        self.failure: GreenroomError | None = None
        """This says why the attachment stopped by itself, if it did."""
        self.answered = 0
        self.counts_at_gate = False
        self._api, self._slug, self._concurrency = api, slug, concurrency
        self._announcement = {
            "revision": revision,
            "takes_unpinned": takes_unpinned,
            "serves": parts.names,
            "framework": parts.agent.framework if parts.agent else "Python",
            "concurrency": concurrency,
        }
        conversations = _CONVERSATIONS_PER_SLOT * concurrency
        self._handler = RequestHandler(
            parts, self._relay, conversations=conversations, notify=api.notify
        )
        self._sandbox_check_due = 0.0
        self._path = ""
        self._loop = asyncio.new_event_loop()
        self._changed = threading.Condition()
        self._playing: dict[str, tuple[dict[str, Any], Future[None]]] = {}
        # Turns stay here until the server has their answers, or it would send them again.
        self._holding: set[str] = set()
        self._answers: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._leaving = False
        self._stopped = threading.Event()

    def open(self) -> None:
        """Announce the process to the server, and start answering its requests."""
        self._announce()
        for work in (self._loop.run_forever, self._keep_polling, self._keep_answering):
            threading.Thread(target=self._run_thread, args=(work,), daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait until the attachment stops, and return whether it has."""
        return self._stopped.wait(seconds)

    def finish(self, seconds: float) -> None:
        """Take no new work, and finish the turns and sandboxes in hand, whoever started them."""
        with self._changed:
            self._leaving = True
            self._changed.notify_all()
        with suppress(GreenroomError):  # A new poll ends the one that is waiting.
            self._api.call("POST", f"{self._path}/poll", json={"room": 0}, timeout=5, patience=0)
        self.wait(seconds)

    def close(self) -> None:
        self._stopped.set()
        with suppress(GreenroomError):
            self._api.call("DELETE", self._path, timeout=5, patience=0)
        self._discard(self._open_sandboxes())

    def _announce(self) -> None:
        announced = self._api.post(f"{assistant_path(self._slug)}/attachments", self._announcement)
        self._path = f"attachments/{announced['id']}"
        self.counts_at_gate = announced["counts_at_gate"]

    def _run_thread(self, work: Callable[[], None]) -> None:
        try:
            work()
        except GreenroomError as error:
            self.failure = self.failure or error
        except Exception as error:
            self.failure = GreenroomError(f"The client hit an error of its own: {error!r}")
        finally:
            self._stopped.set()

    def _keep_polling(self) -> None:
        while not self._stopped.is_set():
            with self._changed:
                self._changed.wait_for(self._is_ready_to_poll, _BUSY_SIGN_OF_LIFE_SECONDS)
                if self._has_finished():
                    return
            time.sleep(_GATHER_SECONDS)
            with self._changed:
                room, holding = self._room(), list(self._holding)
            wait = _BUSY_SIGN_OF_LIFE_SECONDS if self._leaving else _POLL_SECONDS
            poll = {"room": room, "holding": holding, "wait": wait if room else 0}
            poll |= {"finishing": self._leaving, "sandboxes": self._sandboxes_to_check()}
            try:
                delivery = self._api.call("POST", f"{self._path}/poll", json=poll, timeout=60)
            except ApiError as error:
                if error.status != 404 or self._leaving or self._stopped.is_set():
                    raise
                # The server gave this process up while it could not be reached.
                delivery = {"turns": [], "calls": [], "dropped": holding, "abandoned_sandboxes": []}
                self._announce()
            self._discard(delivery["abandoned_sandboxes"])
            self._take(delivery["turns"] + delivery["calls"], delivery["dropped"])

    def _open_sandboxes(self) -> list[str]:
        return self._handler.sandboxes.runs if self._handler.sandboxes else []

    def _sandboxes_to_check(self) -> list[str]:
        """List the oldest sandboxes every few seconds, since a killed worker ends none."""
        if time.monotonic() < self._sandbox_check_due and not self._leaving:
            return []
        self._sandbox_check_due = time.monotonic() + _SANDBOX_CHECK_SECONDS
        return self._open_sandboxes()[:_SANDBOXES_CHECKED]

    def _discard(self, runs: list[str]) -> None:
        for run in runs:
            if self._handler.sandboxes:
                self._handler.sandboxes.discard(run)

    def _relay(self, turn: str, tool: str, arguments: Any) -> dict[str, Any]:
        """Send a call for a sandbox at a URL. It may change the state, so it is never repeated."""
        call = {"turn": turn, "tool": tool, "arguments": arguments}
        answer: dict[str, Any] = self._api.call(
            "POST", f"{self._path}/sandbox-calls", json=call, timeout=_RELAY_SECONDS, patience=0
        )
        if answer["failure"] is not None:
            raise UserCodeFailed(answer["failure"])
        return answer

    def _has_finished(self) -> bool:
        return self._leaving and not self._holding and not self._open_sandboxes()

    def _is_ready_to_poll(self) -> bool:
        return self._room() > 0 or self._has_finished()

    def _room(self) -> int:
        is_behind = len(self._holding) > 4 * self._concurrency
        is_closed = self._leaving and not self._open_sandboxes()
        return 0 if is_closed or is_behind else self._concurrency - len(self._playing)

    def _take(self, turns: list[dict[str, Any]], dropped: list[str]) -> None:
        with self._changed:
            for turn_id in dropped:
                self._holding.discard(turn_id)
                if playing := self._playing.pop(turn_id, None):
                    playing[0]["dropped"] = True
                    playing[1].cancel()
            for turn in turns:
                self._holding.add(turn["id"])
                future = asyncio.run_coroutine_threadsafe(self._play(turn), self._loop)
                self._playing[turn["id"]] = turn, future

    async def _play(self, turn: dict[str, Any]) -> None:
        try:
            answer = await self._handler.answer(turn)
        except Exception as error:
            answer = _unusable_answer(turn, f"{type(error).__name__}: {error}")
        if len(json.dumps(answer, ensure_ascii=False).encode()) > _ANSWER_BYTES:
            what = "It" if "type" in turn else "With its tool calls, it"
            answer = _unusable_answer(turn, f"{what} is larger than 2 MB.")
        self._answers.put(answer)
        with self._changed:
            self._playing.pop(turn["id"], None)
            self._changed.notify_all()

    def _keep_answering(self) -> None:
        while True:
            answers = [self._answers.get()]
            while len(answers) < _ANSWERS_AT_ONCE and not self._answers.empty():
                answers.append(self._answers.get())
            self._send(answers)
            with self._changed:
                self._holding -= {answer["id"] for answer in answers}
                self._changed.notify_all()

    def _send(self, answers: list[dict[str, Any]], *, is_last_try: bool = False) -> None:
        try:
            stored = self._api.post(f"{self._path}/answers", {"answers": answers})
        except ApiError as error:
            if error.status == 404:
                return  # Its turns have ended with the attachment.
            if error.status not in (400, 413) or is_last_try:
                raise
            if len(answers) == 1:
                problem = str(error.problems[0]).removeprefix("answers.0").lstrip(".: ")
                self._send([_unusable_answer(answers[0], problem)], is_last_try=True)
            else:
                for answer in answers:
                    self._send([answer])
        else:
            self.answered += len(stored["accepted"])


def _unusable_answer(turn: dict[str, Any], why: str) -> dict[str, Any]:
    return {"id": turn["id"], "error": f"Its answer cannot be used. {why}"}

"""Replays tau-bench's 200 recorded airline conversations through the API, and compares verdicts.

    python bench/tau_bench.py [--data ../shared/data/tau-bench]

A mock repeats what gpt-4o said, and stubs repeat what the tools answered. Each case expects its
task's write actions, its outputs and no other external call. The tasks and rewards are Sierra's:
https://github.com/sierra-research/tau-bench (MIT).
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support.mock import Mock, Raw  # noqa: E402
from tests.support.processes import Server, environment  # noqa: E402
from tests.support.team import Team  # noqa: E402

DATA = ROOT.parent / "shared" / "data" / "tau-bench"
# These tools change the airline's database, which is what the benchmark's reward compares.
WRITES = (
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
)
# A recording may stop after a tool's result, where a turn of ours needs a reply.
CLOSING = {"role": "assistant", "content": "(The recording ends here.)"}

Json = dict[str, Any]


@dataclass
class ReplayReport:
    conversations: int = 0
    calls_recorded: int = 0
    calls_logged: int = 0
    not_replayed: list[str] = field(default_factory=list)
    """These runs did not complete, or their log differs from the recording's calls and results."""
    disagreements: list[str] = field(default_factory=list)


def recorded_calls(recording: Json) -> list[Json]:
    """List each call with its answer, in the fields of our log."""
    calls = []
    for message, answer in zip(recording["traj"], recording["traj"][1:], strict=False):
        for call in message.get("tool_calls") or ():
            failed = answer["content"].startswith("Error")
            calls.append(
                {
                    "id": call["id"],
                    "tool": call["function"]["name"],
                    "arguments": json.loads(call["function"]["arguments"]),
                    "result": None if failed else answer["content"],
                    "error": answer["content"] if failed else None,
                }
            )
    return calls


def case_of(number: int, recording: Json) -> Json:
    task = recording["info"]["task"]
    rules: dict[str, list[Json]] = {}
    for call in recorded_calls(recording):
        rule = {"result": call["result"], "error": call["error"], "times": 1}
        rules.setdefault(call["tool"], []).append(rule)
    expect: Json = {"other_external_calls": "none"}
    for action in task["actions"]:
        if action["name"] in WRITES:
            expect.setdefault(f"tool:{action['name']}", []).append(action["kwargs"])
    # A user's message that ends the recording was never answered.
    said = [message["content"] for message in recording["traj"][:-1] if message["role"] == "user"]
    return {
        "name": f"task {recording['task_id']}, trial {recording['trial']}",
        "variables": {"RECORDING": number},
        "transcript": [{"text": text} for text in said],
        "stub_rules": rules,
        "expect": expect,
        "evaluations": [{"type": "number", "value": float(each)} for each in task["outputs"]],
    }


def replay(team: Any, mock: Any, data: Path) -> ReplayReport:
    """Play every recording in a workspace whose provider `main` is the mock."""
    recordings = json.loads((data / "gpt-4o-airline.json").read_text("utf-8"))

    def repeat(request: Any) -> Any:
        messages = request.body["messages"]
        recorded = recordings[int(messages[0]["content"].rpartition(" ")[2])]["traj"]
        # Only a history with every earlier message in its place gets the right next one.
        message = recorded[len(messages)] if len(messages) < len(recorded) else CLOSING
        return Raw(200, {"choices": [{"message": message}]})

    mock.answer(repeat)
    cases = [case_of(number, recording) for number, recording in enumerate(recordings)]
    tools = sorted({tool for case in cases for tool in case["stub_rules"]} | set(WRITES))
    runs = team.play_all(
        {case["name"]: case for case in cases},
        prompt=(data / "airline_policy.md").read_text("utf-8") + "\nRecording {{RECORDING}}",
        tools=[{"id": tool, "effects": "external" if tool in WRITES else "read"} for tool in tools],
    )

    report = ReplayReport(conversations=len(recordings))
    for case, recording in zip(cases, recordings, strict=True):
        run, recorded = runs[case["name"]], recorded_calls(recording)
        logged = [
            {key: step[key] for key in ("id", "tool", "arguments", "result", "error")}
            for turn in run["turns"]
            for step in turn["steps"]
            if step["type"] == "tool_call"
        ]
        report.calls_recorded += len(recorded)
        report.calls_logged += len(logged)
        if logged != recorded or run["ending"] != "completed":
            report.not_replayed.append(f"{case['name']}: {run['ending']}. {run['reason']}")
        if run["status"] != ("passed" if recording["reward"] == 1 else "failed"):
            verdicts = f"reward {recording['reward']:g}, but {run['status']}"
            report.disagreements.append(f"{case['name']}: {verdicts}. {run['reason']}")
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DATA)
    data = parser.parse_args().data
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(environment(folder)) as server,
        Mock() as mock,
        Team(server.url, server.printed("API key")) as team,
    ):
        team.provider(mock.url)
        report = replay(team, mock, data)
    total = report.conversations
    print(f"Tool calls logged: {report.calls_logged:,} of {report.calls_recorded:,}")
    print(f"Conversations logged exactly, in order: {total - len(report.not_replayed)} of {total}")
    print(f"Verdicts that agree with the reward: {total - len(report.disagreements)} of {total}")
    for line in report.not_replayed + report.disagreements:
        print(f"  {line}")
    return 1 if report.not_replayed else 0


if __name__ == "__main__":
    sys.exit(main())

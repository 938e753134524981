"""Times Greenroom and promptfoo on the same cases and the same mock, each from its command line."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from bench.speed.rig import IN_FLIGHT, Cost, Rig, middle, run_command, single_turn

_QUIET = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


def beside(rig: Rig, samples: int, promptfoo: Path, counts: Sequence[int]) -> Iterator[str]:
    team = rig.team()
    spec = team.read("assistants/bot/draft")
    env = rig.env | {"GREENROOM_URL": rig.server.url, "GREENROOM_API_KEY": team.key}
    greenroom = [Path(sys.executable).with_name("greenroom"), "test"]
    for count in counts:
        suite = {"assistant": "bot", "spec": spec, "tests": [single_turn(n) for n in range(count)]}
        (rig.folder / "greenroom.yaml").write_text(yaml.safe_dump(suite))
        ours, theirs = [], []
        for _ in range(samples if count < 10_000 else 1):
            before = rig.calls()
            ours.append(rig.measure(lambda: run_command(greenroom, cwd=rig.folder, env=env)))
            theirs.append(_promptfoo(rig, promptfoo, count))
            if rig.calls() - before != 2 * count:
                sys.exit("Each tool must call the mock once for each case.")
        we, they = middle(ours), middle(theirs)
        yield (
            f"{count:,} from a file: {we}; promptfoo {they}; "
            f"{they.wall / we.wall:.1f} and {they.cpu / we.cpu:.1f} times its speed"
        )


def _promptfoo(rig: Rig, program: Path, count: int) -> Cost:
    lines = (json.dumps({"vars": {"q": f"Question {number}"}}) for number in range(count))
    (rig.folder / "cases.jsonl").write_text("\n".join(lines))
    provider = {"id": "openai:chat:mock", "config": {"apiBaseUrl": rig.mock_url, "apiKey": "mock"}}
    config = {
        "prompts": ["{{q}}"],
        "providers": [provider],
        "defaultTest": {"assert": [{"type": "contains", "value": "OK"}]},
        "tests": "file://cases.jsonl",
    }
    (rig.folder / "promptfooconfig.yaml").write_text(yaml.safe_dump(config))
    env = os.environ | {f"PROMPTFOO_DISABLE_{name}": "1" for name in _QUIET}
    env["PROMPTFOO_CONFIG_DIR"] = str(rig.folder / "promptfoo")
    options = ["--no-cache", "--no-table", "--no-progress-bar", "-j", str(IN_FLIGHT)]
    return run_command([program, "eval", *options], cwd=rig.folder, env=env)

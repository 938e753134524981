"""Runs the MT-Bench questions as two-turn cases through the API, and checks that each log is full.

    GREENROOM_URL=… GREENROOM_API_KEY=… python bench/mt_bench.py --base-url URL --model NAME

The questions are `question.jsonl` from lm-sys/FastChat (Apache-2.0), by the LMSYS authors. Replies
are kept short and are not scored: this exercises Greenroom, not the model.
"""

import argparse
import json
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import httpx

QUESTIONS = Path(__file__).resolve().parents[2] / "shared/data/mt-bench/question.jsonl"


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base-url", required=True, help="an OpenAI-compatible server")
    parser.add_argument("--model", required=True)
    parser.add_argument("--model-key", default="", help="that server's API key")
    parser.add_argument("--max-tokens", type=int, default=24)
    parser.add_argument("--questions", type=Path, default=QUESTIONS)
    parser.add_argument("--first", type=int, metavar="N", help="run only the first N questions")
    options = parser.parse_args()
    if not {"GREENROOM_URL", "GREENROOM_API_KEY"} <= os.environ.keys():
        parser.error("Set GREENROOM_URL and GREENROOM_API_KEY.")
    if not options.questions.is_file():
        parser.error(f"{options.questions} does not exist. Give --questions.")
    return options


def ask(api: httpx.Client, method: str, path: str, body: object = None) -> Any:
    response = api.request(method, path, json=body)
    if not response.is_success:
        sys.exit(f"{method} {path}: {response.status_code} {response.text}")
    return response.json()


def run_suite(api: httpx.Client, options: argparse.Namespace, turns: dict[str, list[str]]) -> Any:
    name = f"mt-bench-{uuid.uuid4().hex[:6]}"
    provider = {"name": name, "base_url": options.base_url, "api_key": options.model_key}
    ask(api, "POST", "providers", provider | {"max_concurrency": 1, "timeout_seconds": 300})
    draft = {"provider": name, "model": options.model, "prompt": "You are a helpful assistant."}
    draft["parameters"] = {"temperature": 0, "max_tokens": options.max_tokens}
    ask(api, "POST", "assistants", {"slug": name, "draft": draft})
    cases = [
        {"name": case, "transcript": [{"text": text} for text in texts]}
        for case, texts in turns.items()
    ]
    ask(api, "POST", f"assistants/{name}/test-cases", cases)
    suite = ask(api, "POST", f"assistants/{name}/suite-runs", {})
    while suite["status"] == "running":
        suite = ask(api, "GET", f"suite-runs/{suite['id']}?wait=30")
        print(f"{suite['counts']['pending']} of {len(cases)} to go", file=sys.stderr)
    return suite


def gap_in(run: dict[str, Any], questions: list[str]) -> str | None:
    """Say what the run's log lacks, if anything."""
    if run["status"] != "passed" or len(run["turns"]) != len(questions):
        return f"{run['status']} after {len(run['turns'])} turns: {run['reason']}"
    history = []
    for question, turn in zip(questions, run["turns"], strict=True):
        [call] = turn["steps"]
        history.append(question)
        if [message["content"] for message in call["messages"][1:]] != history:
            return "the logged prompt is not the conversation so far"
        wanted = ("reply", "finish_reason", "attempts", "input_tokens", "output_tokens")
        if missing := [field for field in wanted if not call[field]]:
            return f"a call has no {', '.join(missing)}"
        history.append(turn["reply"])
    return None if run["timing"]["total_ms"] else "the run has no time"


def main() -> None:
    options = read_options()
    rows = map(json.loads, options.questions.read_bytes().splitlines()[: options.first])
    turns = {f"{row['category']} {row['question_id']}": row["turns"] for row in rows}
    with httpx.Client(
        base_url=f"{os.environ['GREENROOM_URL'].rstrip('/')}/api/v1/",
        headers={"Authorization": f"Bearer {os.environ['GREENROOM_API_KEY']}"},
        timeout=90,
    ) as api:
        started = time.monotonic()
        suite = run_suite(api, options, turns)
        seconds = time.monotonic() - started
        results = ask(api, "GET", f"suite-runs/{suite['id']}/results?page_size=1000")["results"]
        runs = {result["name"]: ask(api, "GET", f"runs/{result['run']}") for result in results}
    gaps = {name: gap for name, texts in turns.items() if (gap := gap_in(runs[name], texts))}
    for name, gap in gaps.items():
        print(f"{name}: {gap}")
    print(
        f"{len(turns) - len(gaps)} of {len(turns)} cases have a full log; {seconds:.0f} s, "
        f"{suite['usage']['input_tokens']} tokens in, {suite['usage']['output_tokens']} out"
    )
    sys.exit(1 if gaps else 0)


if __name__ == "__main__":
    main()

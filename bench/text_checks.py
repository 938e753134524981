"""Grades a model's replies to the MT-Bench first turns with each type of text check.

    python bench/text_checks.py --replies FILE [--base-url URL --model NAME]

Replies that FILE lacks are asked for and added to it, so grading again costs no model time. Each
reply is printed with the checks that it meets, for a reader to compare. The command fails if a
check and its negation agree, or if typography or Unicode form changes a verdict.
The questions are `question.jsonl` from lm-sys/FastChat (Apache-2.0), by the LMSYS authors.
"""

import argparse
import asyncio
import json
import sys
import time
import unicodedata
from pathlib import Path
from typing import Any

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.run_environment import LocalEnvironment

QUESTIONS = Path(__file__).resolve().parents[2] / "shared/data/mt-bench/question.jsonl"
PROMPT = "You are a helpful assistant."
CHECKS: dict[str, dict[str, Any]] = {
    "equals": {"type": "equals", "value": "[1, 3, 2, 3, 1]"},
    "here's": {"type": "contains", "value": "here\u2019s a", "ignore_case": True},
    "**": {"type": "contains", "value": "**"},
    "dash": {"type": "contains", "value": "\u2014"},
    "any": {"type": "contains_any", "value": ["I'm", "I am", "1. GDP"]},
    "all": {"type": "contains_all", "value": ["find the", "we need"]},
    "starts": {"type": "starts_with", "value": "To find"},
    "label": {"type": "regex", "value": r"(?m)^1\. [\w ]+:"},
    "word": {"type": "regex", "value": r"\bcan\b"},
    "2": {"type": "number", "value": 2},
    "3": {"type": "number", "value": 3},
    "12000": {"type": "number", "value": 12_000},
    "json": {"type": "json"},
    "has json": {"type": "json", "anywhere": True},
    "short": {"type": "word_count", "max": 30},
}
TYPESET = str.maketrans({"'": "\u2019", " ": "\u00a0"})


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--replies", type=Path, required=True, help="a JSON Lines file")
    parser.add_argument("--base-url", help="an OpenAI-compatible server")
    parser.add_argument("--model")
    parser.add_argument("--model-key", default="none", help="that server's API key")
    parser.add_argument("--questions", type=Path, default=QUESTIONS)
    return parser.parse_args()


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def ask_for_missing_replies(options: argparse.Namespace) -> None:
    answered = {row["id"] for row in read_lines(options.replies)}
    for row in read_lines(options.questions):
        if row["question_id"] in answered:
            continue
        messages = [("system", PROMPT), ("user", row["turns"][0])]
        body = {"model": options.model, "temperature": 0, "max_tokens": 96}
        answer = httpx.post(
            f"{options.base_url}/chat/completions",
            headers={"Authorization": f"Bearer {options.model_key}"},
            json=body | {"messages": [{"role": role, "content": text} for role, text in messages]},
            timeout=300,
        ).raise_for_status()
        reply = answer.json()["choices"][0]["message"]["content"]
        with options.replies.open("a") as file:
            print(json.dumps({"id": row["question_id"], "reply": reply}), file=file)


async def grade(replies: dict[int, str]) -> int:
    """Prints the verdicts, and returns how many replies had inconsistent ones."""
    checks = [check | {"negate": sign} for sign in (False, True) for check in CHECKS.values()]
    spec = Spec.parse({"provider": "main", "model": "m", "prompt": PROMPT, "evaluations": checks})
    faults, started = 0, time.process_time()
    async with LocalEnvironment() as environment:

        async def passes(reply: str) -> list[bool]:
            case = Case.parse({"name": "replay", "content": "Hi", "replies": [reply]})
            log = await run_case(spec, case, environment)
            return [result.outcome == "passed" for result in log.evaluations]

        for number, reply in sorted(replies.items()):
            passed = await passes(reply)
            typeset = await passes(unicodedata.normalize("NFD", reply.translate(TYPESET)))
            met = [name for name, holds in zip(CHECKS, passed, strict=False) if holds]
            print(f"{number} {reply!r}\n    meets: {', '.join(met)}")
            plain, negated = passed[: len(CHECKS)], passed[len(CHECKS) :]
            # JSON is parsed as it came, so a no-break space rightly breaks it.
            pairs = zip(CHECKS, plain, negated, typeset, strict=False)
            if odd := [
                name
                for name, holds, ban, again in pairs
                if holds == ban or (holds != again and name not in ("json", "has json", "equals"))
            ]:
                faults += 1
                print(f"    inconsistent: {', '.join(odd)}")
    seconds = time.process_time() - started
    print(f"{len(replies)} replies, {faults} inconsistent; {seconds:.2f} s of CPU")
    return faults


def main() -> None:
    options = read_options()
    if options.base_url:
        ask_for_missing_replies(options)
    replies = {row["id"]: row["reply"] for row in read_lines(options.replies)}
    if not replies:
        sys.exit("There are no replies. Give --base-url and --model.")
    sys.exit(1 if asyncio.run(grade(replies)) else 0)


if __name__ == "__main__":
    main()

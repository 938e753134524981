"""Many answers of a provider, played as the cases of one suite run."""

from tests.support.mock import Raw


def play_answers(team, mock, answers, spec=None, **case):
    """Give each of `{name: answer}` to a case of its own. A list is given in order."""
    queues = {name: [*a] if isinstance(a, list) else [a] for name, a in answers.items()}

    def answer(request):
        queue = queues[request.body["messages"][1]["content"]]
        chosen = queue.pop(0) if len(queue) > 1 else queue[0]
        return chosen(request) if callable(chosen) else chosen

    mock.answer(answer)
    return team.play_all({name: {"content": name, **case} for name in answers}, **spec or {})


def completion(finish_reason="stop", **message):
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


def calls_of(run):
    steps = [step for holder in run["turns"] + run["evaluations"] for step in holder["steps"]]
    return [step for step in steps if step["type"] == "model_call"]


def call_of(run):
    return calls_of(run)[0]


def requests_for(mock, name):
    return [each for each in mock.requests if each.body["messages"][1]["content"] == name]


def assert_errored(runs, reasons):
    """Each named run has no verdict, and its reason holds the given words."""
    for name, words in reasons.items():
        assert (runs[name]["status"], name) == ("errored", name)
        assert words in runs[name]["reason"], name

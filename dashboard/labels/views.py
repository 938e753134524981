"""Serves the pages that label judged checks, show agreement and try other judges."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from assistants.models import Assistant
from dashboard import responses
from dashboard.access import PageRequest, page
from engine.errors import Invalid
from engine.wording import counted
from runs.labels import trials
from runs.labels.agreement import agreement_of
from runs.labels.labelling import (
    NewLabel,
    judged_checks_of,
    labels_of,
    next_to_review,
    set_label,
    turns_to_review,
)
from runs.models import JudgeTrial, Run
from runs.queue.presence import worker_warning
from runs.reading import log_of

_SKIPS_KEPT = 50


@page(post="write", of=Run)
def label(request: PageRequest, id: UUID) -> HttpResponseBase:
    run = Run.objects.find(request.actor.workspace, "assistant", id=id)
    given = NewLabel.parse({key: request.POST.get(key, "") for key in ("outcome", "note")})
    stored = set_label(request.actor, run, request.POST.get("check", ""), given)
    if "review" not in request.POST:
        return responses.changed(request, reverse("run", args=[id]))
    skipped = [("skip", each) for each in request.POST.getlist("skip")]
    query = urlencode([("after", str(stored.id)), *skipped])
    return redirect(f"{reverse('review', args=[run.assistant.slug])}?{query}")


@page(get="write")
def review(request: PageRequest, assistant: Assistant) -> HttpResponse:
    """Show one unlabelled check. The page gets the judge's answer only for the one before it."""
    skipped = request.GET.getlist("skip")[-_SKIPS_KEPT:]
    judged = next_to_review(assistant, skipped)
    log = log_of(judged.run) if judged else None
    own = labels_of(assistant).filter(author=request.actor.name)
    last = own.order_by("labelled_at").last()
    context: dict[str, object] = {"skipped": skipped, "labelled": labels_of(assistant).count()}
    if last and str(last.id) == request.GET.get("after"):
        # The run's own page would give away the verdicts that have no label yet.
        run = Run.objects.find(request.actor.workspace, id=last.run_id)
        reasons = {each.name: each.result.what_happened for each in judged_checks_of(run)}
        context |= {"last": last, "reason": reasons.get(last.name)}
    if judged and log:
        asked = {"run": judged.run.id, "name": judged.name, "definition": judged.definition}
        context |= {"asked": asked, "question": judged.question, "variables": log.variables}
        context["turns"] = turns_to_review(log)
    return render(request, "labels/review.html", context)


@page(get="read", post="test")
def agreement(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    found, problem = agreement_of(assistant), None
    if request.method == "POST":
        fields = ("check", "rubric", "threshold", "provider", "model")
        typed = {key: request.POST.get(key, "").replace("\r\n", "\n").strip() for key in fields}
        now = next((dict(each) for each in found.checks if each.key == typed["check"]), {})
        changed = {k: v for k, v in typed.items() if v and v != str(now.get(k)).strip()}
        try:
            started = trials.start_trial(assistant, trials.TrialRequest.parse(_typed(changed)))
        except Invalid as error:
            problem = str(error)
        else:
            return redirect("judge-trial", started.id)
    context = {"agreement": found, "problem": problem, "typed": request.POST}
    return render(request, "labels/agreement.html", context)


@page(get="read", post="write", of=JudgeTrial)
def trial(request: PageRequest, id: UUID) -> HttpResponseBase:
    stored = JudgeTrial.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = stored.assistant
    if request.method == "POST":
        changed = counted(trials.adopt(request.actor, stored), "check")
        messages.success(request, f"The change was adopted for {changed}.")
        return redirect("tests", stored.assistant.slug)
    report = trials.report_of(stored)
    delay = report.status == "running" and worker_warning()
    context = {"report": report, "assistant": stored.assistant, "delay": delay, "tab": "Tests"}
    return render(request, "labels/trial.html", context)


def _typed(fields: dict[str, str]) -> dict[str, object]:
    if "threshold" not in fields:
        return dict(fields)
    try:
        return {**fields, "threshold": float(fields["threshold"])}
    except ValueError:
        raise Invalid.at("threshold", "Give a number from 0 to 1.") from None

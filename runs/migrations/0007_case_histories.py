"""Adds up the results that are already stored into a history for each case name."""

from datetime import timedelta

from django.db import migrations
from django.utils import timezone

_KEYS_KEPT = 4
_COLUMNS = (
    *("id", "created_at", "case_name", "test_case_id", "case_hash", "evidence_key", "purpose"),
    *("standing", "status", "passed", "failed", "errored", "run_id"),
    *("input_tokens", "output_tokens", "cost"),
)


def note_usage(history, result):
    runs = result.passed + result.failed + result.errored
    if runs and result.status in ("passed", "failed"):
        if result.input_tokens is not None and result.output_tokens is not None:
            history.tokens_per_run = (result.input_tokens + result.output_tokens) / runs
        if result.cost is not None:
            history.cost_per_run = result.cost / runs


def note_runs(history, result):
    pools = {pool["key"]: pool for pool in history.pools}
    key = result.evidence_key
    pool = pools.pop(key, {"key": key, "run": None, "days": {}})
    counts = pool["days"].setdefault(result.created_at.date().isoformat(), [0, 0])
    counts[:] = counts[0] + result.passed, counts[1] + result.failed
    if result.failed:
        pool["run"] = str(result.run_id)
    ordered = [*pools.values(), pool]
    repeated = [each for each in ordered if sum(map(sum, each["days"].values())) > 1][-1:]
    history.pools = [each for each in ordered if each in repeated + ordered[-_KEYS_KEPT:]]
    history.flaky = any(all(map(any, zip(*p["days"].values(), strict=True))) for p in repeated)


def note_verdict(history, result):
    history.test_case_id = result.test_case_id
    history.last_result_id, history.last_status = result.id, result.status
    if result.standing:
        failures, wording = history.failures or {}, f"{result.test_case_id} {result.case_hash}"
        if result.status == "passed":
            failures.pop(wording, None)
        else:
            failures[wording] = str(result.id)
        history.failures = failures or None


def add_up(apps, schema_editor):
    model = apps.get_model("runs", "CaseHistory")
    results = apps.get_model("runs", "Result")._default_manager.exclude(status="running")
    cases = apps.get_model("testcases", "TestCase")._default_manager
    assistants = apps.get_model("assistants", "Assistant")._default_manager
    recent = timezone.now() - timedelta(days=30)
    for workspace_id, assistant_id in list(assistants.values_list("workspace_id", "id")):
        owner = {"workspace_id": workspace_id, "assistant_id": assistant_id}
        names, histories = dict(cases.filter(**owner).values_list("id", "name")), {}
        rows = results.filter(**owner).order_by("id").values_list(*_COLUMNS, named=True)
        for result in rows.iterator():
            name = names.get(result.test_case_id, result.case_name)
            if name not in histories:
                histories[name] = model(case_name=name, **owner)
            note_usage(histories[name], result)
            is_recent = result.created_at > recent and result.passed + result.failed
            if is_recent and result.purpose in ("ordinary", "rerun"):
                note_runs(histories[name], result)
            if result.purpose == "ordinary" and result.status != "cancelled":
                note_verdict(histories[name], result)
        model._default_manager.bulk_create(histories.values(), batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_evidence")]
    operations = [migrations.RunPython(add_up, migrations.RunPython.noop)]

"""The routes under `/api/v1/`. The ASGI application drops a trailing slash before they are read."""

from django.urls import path, re_path
from drf_spectacular.views import SpectacularSwaggerSplitView

from api import errors, openapi
from api.resources.assistants import assistants, attachments, gate, mcp_tools, versions
from api.resources.cases import cases, exports, imports, save_as_test, suite_files
from api.resources.production import calls, completions, conversations, models, records
from api.resources.runs import (
    baselines,
    experiments,
    insights,
    labels,
    reports,
    runs,
    schedules,
    suite_runs,
)
from api.resources.workspace import keys, members, providers, secrets, uploads, wallet, workspace

A = "assistants/<str:slug>"
CASE = "test-cases/<uuid:id>"
RUN = "runs/<uuid:id>"
EXPERIMENT = "experiments/<uuid:id>"
SCHEDULE = "schedules/<uuid:id>"
SUITE_RUN = "suite-runs/<uuid:id>"

RESOURCES = {
    # Routes are tried in order, so production calls come first.
    f"{A}/run": calls.RunAssistant,
    f"{A}/stream": calls.StreamAssistant,
    f"{A}/conversation": calls.Converse,
    "chat/completions": completions.ChatCompletions,
    "models": models.Models,
    "models/<str:slug>": models.OneModel,
    "workspace": workspace.ThisWorkspace,
    "audit-log": workspace.AuditLog,
    "members": members.Members,
    "members/<uuid:id>": members.OneMember,
    "invitations": members.Invitations,
    "invitations/<uuid:id>": members.OneInvitation,
    "api-keys": keys.Keys,
    "api-keys/<uuid:id>": keys.OneKey,
    "api-keys/<uuid:id>/take-over": keys.KeyTakeOver,
    "wallet": wallet.TheWallet,
    "wallet/credit": wallet.WalletCredit,
    "wallet/debit": wallet.WalletDebit,
    "wallet/ledger": wallet.Ledger,
    "provider-presets": providers.Presets,
    "providers": providers.Providers,
    "providers/<str:name>": providers.OneProvider,
    "providers/<str:name>/test": providers.ProviderConnection,
    "secrets": secrets.Secrets,
    "secrets/<str:name>": secrets.OneSecret,
    "uploads": uploads.Uploads,
    "uploads/<str:digest>": uploads.OneUpload,
    "assistants": assistants.Assistants,
    A: assistants.OneAssistant,
    f"{A}/draft": assistants.Draft,
    f"{A}/mcp-tools": mcp_tools.McpTools,
    f"{A}/mcp-tools/check": mcp_tools.CheckMcpTools,
    f"{A}/push": suite_files.Push,
    f"{A}/pull": suite_files.Pull,
    f"{A}/attached-code": versions.AttachedCode,
    f"{A}/versions": versions.Versions,
    f"{A}/versions/<int:number>": versions.OneVersion,
    f"{A}/versions/<int:number>/diff": versions.VersionDiff,
    f"{A}/versions/<int:number>/restore": versions.RestoreVersion,
    f"{A}/gate": gate.TheGate,
    f"{A}/gate/run": gate.RunGate,
    f"{A}/publish": gate.Publish,
    f"{A}/test-cases": cases.Cases,
    f"{A}/test-cases/import": imports.ImportCases,
    f"{A}/test-cases/export": exports.ExportCases,
    CASE: cases.OneCase,
    f"{CASE}/run": cases.RunCase,
    f"{CASE}/archive": cases.ArchiveCase,
    f"{CASE}/restore": cases.RestoreCase,
    f"{CASE}/reset": cases.ResetCase,
    f"{A}/suite-runs": suite_runs.SuiteRuns,
    f"{A}/suite-runs/estimate": suite_runs.SuiteEstimate,
    f"{A}/experiments": experiments.Experiments,
    f"{A}/experiments/estimate": experiments.ExperimentEstimate,
    EXPERIMENT: experiments.OneExperiment,
    f"{EXPERIMENT}/cancel": experiments.CancelExperiment,
    f"{EXPERIMENT}/adopt": experiments.AdoptVariant,
    f"{EXPERIMENT}/undo": experiments.UndoEdit,
    f"{EXPERIMENT}/accept": experiments.AcceptProposals,
    f"{A}/schedules": schedules.Schedules,
    SCHEDULE: schedules.OneSchedule,
    f"{SCHEDULE}/run": schedules.RunSchedule,
    f"{SCHEDULE}/firings": schedules.Firings,
    SUITE_RUN: suite_runs.OneSuiteRun,
    f"{SUITE_RUN}/cancel": suite_runs.CancelSuiteRun,
    f"{SUITE_RUN}/results": suite_runs.Results,
    f"{SUITE_RUN}/csv": exports.ResultsCsv,
    f"{A}/attachments": attachments.Attachments,
    "attachments/<uuid:id>": attachments.OneAttachment,
    "attachments/<uuid:id>/poll": attachments.PollTurns,
    "attachments/<uuid:id>/answers": attachments.AnswerTurns,
    "attachments/<uuid:id>/sandbox-calls": attachments.SandboxCalls,
    "conversations/<uuid:id>": conversations.OneConversation,
    "conversations/<uuid:id>/answer": calls.AnswerPause,
    "approvals": conversations.Approvals,
    f"{A}/records": records.Records,
    f"{A}/records/export": records.ExportRecords,
    "records/<uuid:id>": records.OneRecord,
    f"{RUN}/save-as-test": save_as_test.SaveAsTest,
    f"{CASE}/pytest": save_as_test.CaseAsPytest,
    f"{SUITE_RUN}/compare": insights.Compare,
    f"{SUITE_RUN}/coverage": insights.SuiteRunCoverage,
    f"{A}/coverage": insights.DraftCoverage,
    f"{A}/flaky-cases": insights.FlakyCases,
    f"{A}/baselines": baselines.Baselines,
    f"{A}/baselines/update": baselines.UpdateBaselines,
    f"{A}/baselines/accept": baselines.AcceptVariant,
    f"{A}/baselines/diff": baselines.BaselineDiff,
    f"{SUITE_RUN}/junit": reports.JUnit,
    f"{SUITE_RUN}/markdown": reports.Markdown,
    "runs": runs.Runs,
    f"{RUN}/diff": insights.DiffRuns,
    f"{RUN}/labels": labels.Labels,
    f"{RUN}/labels/<path:check>": labels.OneLabel,
    f"{A}/judge-agreement": labels.JudgeAgreement,
    f"{A}/judge-trials": labels.JudgeTrials,
    "judge-trials/<uuid:id>": labels.OneJudgeTrial,
    "judge-trials/<uuid:id>/adopt": labels.AdoptJudgeTrial,
    RUN: runs.OneRun,
    f"{RUN}/cancel": runs.CancelRun,
}

urlpatterns = [
    *(path(route, resource.as_view()) for route, resource in RESOURCES.items()),
    path("schema", openapi.schema_view, name="schema"),
    path("schema/suite-file", suite_files.schema_view),
    path(
        "docs", SpectacularSwaggerSplitView.as_view(authentication_classes=[], throttle_classes=[])
    ),
    re_path("", errors.no_such_route),
]

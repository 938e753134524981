"""The routes under `/api/v1/`. The ASGI application drops a trailing slash before they are read."""

from django.urls import path, re_path
from drf_spectacular.views import SpectacularSwaggerSplitView

from api import (
    assistants,
    attachments,
    calls,
    cases,
    errors,
    exports,
    gate,
    imports,
    keys,
    members,
    openapi,
    providers,
    runs,
    secrets,
    suite_runs,
    uploads,
    versions,
    wallet,
    workspace,
)

A = "assistants/<str:slug>"
CASE = "test-cases/<uuid:id>"
RUN = "runs/<uuid:id>"
SUITE_RUN = "suite-runs/<uuid:id>"

RESOURCES = {
    "workspace": workspace.ThisWorkspace,
    "audit-log": workspace.AuditLog,
    "members": members.Members,
    "members/<uuid:id>": members.OneMember,
    "invitations": members.Invitations,
    "invitations/<uuid:id>": members.OneInvitation,
    "api-keys": keys.Keys,
    "api-keys/<uuid:id>": keys.OneKey,
    "wallet": wallet.TheWallet,
    "wallet/credit": wallet.WalletCredit,
    "wallet/ledger": wallet.Ledger,
    "providers": providers.Providers,
    "providers/<str:name>": providers.OneProvider,
    "secrets": secrets.Secrets,
    "secrets/<str:name>": secrets.OneSecret,
    "uploads": uploads.Uploads,
    "uploads/<str:digest>": uploads.OneUpload,
    "assistants": assistants.Assistants,
    A: assistants.OneAssistant,
    f"{A}/draft": assistants.Draft,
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
    SUITE_RUN: suite_runs.OneSuiteRun,
    f"{SUITE_RUN}/cancel": suite_runs.CancelSuiteRun,
    f"{SUITE_RUN}/results": suite_runs.Results,
    f"{SUITE_RUN}/csv": exports.ResultsCsv,
    f"{A}/attachments": attachments.Attachments,
    "attachments/<uuid:id>": attachments.OneAttachment,
    "attachments/<uuid:id>/poll": attachments.PollTurns,
    "attachments/<uuid:id>/answers": attachments.AnswerTurns,
    f"{A}/run": calls.RunAssistant,
    f"{A}/stream": calls.StreamAssistant,
    f"{A}/conversation": calls.Converse,
    "conversations/<uuid:id>/answer": calls.AnswerPause,
    "runs": runs.Runs,
    RUN: runs.OneRun,
    f"{RUN}/cancel": runs.CancelRun,
}

urlpatterns = [
    *(path(route, resource.as_view()) for route, resource in RESOURCES.items()),
    path("schema", openapi.schema_view, name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view()),
    re_path("", errors.no_such_route),
]

from django.urls import path

from dashboard.assistants import (
    creating,
    drafting,
    first_use,
    listing,
    mcp_tools,
    publishing,
    settings,
    versions,
)

A = "assistants/<slug:slug>"
VERSION = f"{A}/versions/<int:number>"

urlpatterns = [
    path("assistants", listing.assistants, name="assistants"),
    path("assistants/new", creating.new, name="new-assistant"),
    path("start", first_use.connect, name="first-use"),
    path("start/assistant", first_use.first_assistant, name="first-assistant"),
    path("start/case/<slug:slug>", first_use.first_case, name="first-case"),
    path("start/result/<uuid:id>", first_use.first_result, name="first-result"),
    path(f"{A}/draft", drafting.section, name="assistant"),
    path(f"{A}/draft/yaml", drafting.as_yaml, name="draft-yaml"),
    path(f"{A}/draft/<slug:name>", drafting.section, name="draft-section"),
    path(f"{A}/mcp-tools", mcp_tools.choose, name="mcp-tools"),
    path(f"{A}/mcp-tools/changes", mcp_tools.changes, name="mcp-changes"),
    path(f"{A}/run-tool-cases", drafting.run_tool_cases, name="run-tool-cases"),
    path(f"{A}/settings", settings.settings, name="assistant-settings"),
    path(f"{A}/delete", settings.delete, name="delete-assistant"),
    path(f"{A}/versions", versions.versions, name="versions"),
    path(f"{A}/versions/compare", versions.compare, name="version-diff"),
    path(VERSION, versions.version, name="version"),
    path(f"{VERSION}/restore", versions.make_live, name="restore-version"),
    path(f"{VERSION}/copy", versions.copy_to_draft, name="copy-version"),
    path(f"{A}/publish", publishing.card, name="publish"),
    path(f"{A}/publish/gate", publishing.gate, name="gate"),
]

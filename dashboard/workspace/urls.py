from django.urls import path

from dashboard.workspace import (
    approvals,
    audit_log,
    keys,
    members,
    record_pages,
    settings,
    wallet,
    webhooks,
)

urlpatterns = [
    path("workspace", settings.settings, name="workspace"),
    path("workspace/delete", settings.delete, name="delete-workspace"),
    path("workspaces/new", settings.new, name="new-workspace"),
    path("workspace/members", members.members, name="members"),
    path("workspace/members/<uuid:id>/role", members.change_role, name="change-role"),
    path("workspace/members/<uuid:id>/remove", members.remove, name="remove-member"),
    path("workspace/invitations/<uuid:id>/withdraw", members.withdraw, name="withdraw-invitation"),
    path("invitations/<str:token>", members.invitation, name="invitation"),
    path("workspace/keys", keys.keys, name="api-keys"),
    path("workspace/keys/<uuid:id>/revoke", keys.revoke, name="revoke-key"),
    path("workspace/keys/<uuid:id>/take-over", keys.take_over, name="take-over-key"),
    path("workspace/webhooks", webhooks.webhooks, name="webhooks"),
    path("workspace/webhooks/<uuid:id>", webhooks.webhook, name="webhook"),
    path("workspace/webhooks/<uuid:id>/test", webhooks.test, name="test-webhook"),
    path(
        "workspace/webhooks/<uuid:id>/secret",
        webhooks.replace_secret,
        name="replace-webhook-secret",
    ),
    path("workspace/webhooks/<uuid:id>/delete", webhooks.delete, name="delete-webhook"),
    path("workspace/deliveries/<uuid:id>/resend", webhooks.resend, name="resend-delivery"),
    path("workspace/wallet", wallet.wallet, name="wallet"),
    path("workspace/budgets/<slug:slug>", wallet.set_budget, name="set-budget"),
    path("workspace/audit", audit_log.audit_log, name="audit-log"),
    path("workspace/records", record_pages.records, name="records"),
    path("workspace/records/<uuid:id>/delete", record_pages.delete, name="delete-record"),
    path(
        "workspace/records/<slug:slug>/<slug:collection>.<slug:form>",
        record_pages.export,
        name="export-records",
    ),
    path("approvals", approvals.approvals, name="approvals"),
    path("approvals/<uuid:id>", approvals.decide, name="decide"),
]

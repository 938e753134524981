"""Finds who made each stored key and invitation, and cuts them down to what that person holds."""

from bisect import bisect

from django.db import migrations
from django.utils import timezone

OPERATOR = "the server's operator"
ALLOWED = {
    "owner": {"read", "test", "invoke", "write", "admin"},
    "editor": {"read", "test", "invoke", "write"},
    "viewer": {"read"},
}


def find_makers(apps, _):
    users = apps.get_model("workspaces", "User").objects
    users.filter(email="owner@greenroom.localhost").update(email_verified=True)
    # Only the operator makes an account with no password.
    users.filter(password__startswith="!").update(email_verified=True)
    for workspace_id in apps.get_model("workspaces", "Workspace").objects.values_list(
        "id", flat=True
    ):
        find_makers_in(apps, workspace_id)


def find_makers_in(apps, workspace_id):
    def rows(model):
        return apps.get_model("workspaces", model)._base_manager.filter(workspace_id=workspace_id)

    events = {}
    made = rows("AuditEvent").filter(action__in=["key.created", "member.invited"])
    for event in made.order_by("id"):
        events.setdefault((event.action, event.subject), []).append(event)
    roles = dict(rows("Member").values_list("user__email", "role"))
    keys = list(rows("ApiKey").order_by("id"))

    def maker(row, action, subject):
        """A row's event was written just after it. A key's acts are logged under its name."""
        named = events.get((action, subject), [])
        at = bisect(named, row.id, key=lambda event: event.id)
        actor = named[at].actor if at < len(named) else ""
        parents = [key for key in keys if f"key {key.name}" == actor and key.id < row.id]
        return parents[-1].made_by if parents else actor

    def allowed(person):
        return (
            ALLOWED["owner"] if person in ("", OPERATOR) else ALLOWED.get(roles.get(person), set())
        )

    for key in keys:
        key.made_by = maker(key, "key.created", key.name)
        if kept := [scope for scope in key.scopes if scope in allowed(key.made_by)]:
            key.scopes = kept
        else:
            key.revoked_at = key.revoked_at or timezone.now()
        key.save()
    for invitation in rows("Invitation"):
        invitation.made_by = maker(invitation, "member.invited", invitation.email)
        if "admin" in allowed(invitation.made_by) and invitation.email not in roles:
            invitation.save()
        else:
            invitation.delete()


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0002_makers_and_verification")]
    operations = [migrations.RunPython(find_makers, migrations.RunPython.noop)]

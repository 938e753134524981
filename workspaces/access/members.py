"""Creates workspaces, and manages their members and invitations."""

from datetime import timedelta
from typing import Annotated
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone
from pydantic import AfterValidator, Field

from engine.errors import Invalid
from engine.schema.base import Label, Strict
from workspaces import audit
from workspaces.access.grants import granting, limit_grants
from workspaces.access.tokens import digest, new_token
from workspaces.actors import OPERATOR, ROLE_SCOPES, Actor, Role
from workspaces.db.locks import locked
from workspaces.errors import Conflict, Denied, NotFound
from workspaces.models import Invitation, Member, User, Workspace

INVITATION_LASTS = timedelta(days=7)
_VERIFICATION_AWAITED = timedelta(days=3650)


def _email(value: str) -> str:
    try:
        validate_email(value.strip())
    except ValidationError:
        raise ValueError("Must be an email address.") from None
    return value.strip().lower()


Email = Annotated[str, Field(max_length=254), AfterValidator(_email)]


class NewWorkspace(Strict):
    name: Label
    owner: Email


class WorkspaceSettings(Strict):
    name: Label
    max_concurrency: int | None = Field(None, ge=1, le=1_000_000)
    """This limits the test runs in flight, over all workers."""
    requests_per_minute: int | None = Field(None, ge=1, le=100_000_000)
    """This limits the model calls, over all providers and workers."""


class NewInvitation(Strict):
    email: Email
    role: Role = "editor"


@transaction.atomic
def create_workspace(new: NewWorkspace) -> Member:
    """Make a workspace for a user who asked for it, or for an address that has no account yet.

    It returns the owner's membership. A new user has no password until one is set.
    """
    user = User.objects.filter(email=new.owner).first()
    if user is None:
        user = User(email=new.owner, email_verified=True)
        user.set_unusable_password()
        user.save()
    workspace = Workspace.objects.create(name=new.name)
    return Member.objects.create(workspace=workspace, user=user, role="owner")


@transaction.atomic
def provision_workspace(new: NewWorkspace) -> Workspace:
    """Make a workspace for the person whose address the operator names.

    An unverified account under that address may be a stranger's. The workspace then has no member
    until the address is verified.
    """
    if not User.objects.filter(email=new.owner, email_verified=False).exists():
        return create_workspace(new).workspace
    workspace = Workspace.objects.create(name=new.name)
    Invitation.objects.create(
        workspace=workspace,
        digest=digest(new_token()),
        email=new.owner,
        role="owner",
        made_by=OPERATOR,
        on_verification=True,
        expires_at=timezone.now() + _VERIFICATION_AWAITED,
    )
    return workspace


def verify_email(user: User) -> None:
    """Record that the user has proved the address, and admit them wherever that was awaited."""
    user.email_verified = True
    user.save(update_fields=["email_verified"])
    for invitation in Invitation.everywhere.filter(email=user.email, on_verification=True):
        with locked(invitation.workspace_id):
            if Invitation.objects.of(invitation.workspace_id).filter(id=invitation.id).exists():
                _admit(invitation, user)


@transaction.atomic
def update_workspace(actor: Actor, changes: object) -> Workspace:
    workspace = actor.workspace
    values = WorkspaceSettings.patched(workspace, changes).model_dump()
    Workspace.objects.filter(id=workspace.id).update(**values)
    audit.record(actor, "workspace.changed", values["name"], **values)
    workspace.refresh_from_db()
    return workspace


def set_role(actor: Actor, member_id: UUID, role: Role) -> Member:
    with granting(actor, ROLE_SCOPES[role]):
        member = Member.objects.find(actor.workspace, "user", id=member_id)
        if role != "owner":
            _keep_an_owner(member)
        audit.record(actor, "member.changed", member.user.email, was=member.role, role=role)
        member.role = role
        member.save(update_fields=["role"])
        limit_grants(actor, member.email, ROLE_SCOPES[role])
    return member


def remove_member(actor: Actor, member_id: UUID) -> None:
    with granting(actor, frozenset()):
        member = Member.objects.find(actor.workspace, "user", id=member_id)
        _keep_an_owner(member)
        audit.record(actor, "member.removed", member.user.email)
        limit_grants(actor, member.email, frozenset())
        Invitation.objects.of(actor.workspace).filter(email=member.email).delete()
        member.delete()


def _keep_an_owner(leaving: Member) -> None:
    owners = Member.objects.of(leaving.workspace_id).filter(role="owner")
    if not owners.exclude(id=leaving.id).exists():
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")


def invite(actor: Actor, new: NewInvitation) -> tuple[Invitation, str]:
    """Return the invitation and the token for its link, which works once."""
    token = new_token()
    with granting(actor, ROLE_SCOPES[new.role]) as maker:
        if Member.objects.of(actor.workspace).filter(user__email=new.email).exists():
            raise Invalid.at("email", "This person is a member already.")
        invitation = Invitation.objects.create(
            workspace=actor.workspace,
            digest=digest(token),
            email=new.email,
            role=new.role,
            made_by=maker.person,
            expires_at=timezone.now() + INVITATION_LASTS,
        )
        audit.record(actor, "member.invited", new.email, role=new.role)
    return invitation, token


@transaction.atomic
def withdraw_invitation(actor: Actor, invitation_id: UUID) -> None:
    invitation = Invitation.objects.find(actor.workspace, id=invitation_id)
    audit.record(actor, "invitation.withdrawn", invitation.email)
    invitation.delete()


def find_invitation(token: str) -> Invitation:
    open_ones = Invitation.everywhere.filter(expires_at__gt=timezone.now())
    invitation = open_ones.select_related("workspace").filter(digest=digest(token)).first()
    if invitation is None:
        raise NotFound("This invitation was used, withdrawn or has expired. Ask for a new one.")
    return invitation


def accept_invitation(token: str, user: User) -> Member:
    with locked(find_invitation(token).workspace_id):
        invitation = find_invitation(token)
        if invitation.email != user.email:
            raise Denied(f"This invitation is for {invitation.email}.")
        return _admit(invitation, user)


def _admit(invitation: Invitation, user: User) -> Member:
    """Add the member, and delete every invitation for the address so that none lets them
    back in."""
    workspace = invitation.workspace
    member, joined = Member.objects.of(workspace).get_or_create(
        workspace=workspace, user=user, defaults={"role": invitation.role}
    )
    if joined:
        audit.record(Actor.member(member), "member.joined", user.email, role=member.role)
    Invitation.objects.of(workspace).filter(email=user.email).delete()
    return member

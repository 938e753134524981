"""The routes that manage a workspace's members and invitations."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.schema.base import Strict
from workspaces.access import members
from workspaces.access.credentials import with_second_factor
from workspaces.access.members import NewInvitation
from workspaces.actors import Role
from workspaces.models import Invitation, Member


class PersonOut(Shape):
    id: UUID
    email: str
    role: Role


class MemberOut(PersonOut):
    second_factor: bool
    """They give a code from an authenticator app at every login."""


class NewRole(Strict):
    role: Role


class InvitationOut(PersonOut):
    expires_at: datetime
    made_by: str
    """The member who is responsible for the invitation. It ends when they are no longer an owner.
    """


class NewInvitationOut(InvitationOut):
    url: str
    """Send this link to the person. It works once, and is shown only this once."""


class Members(Resource):
    @operation("admin", query=Paging, returns=page_of(MemberOut))
    def get(self, query: Paging) -> Any:
        """List members"""
        rows = Member.objects.of(self.workspace_id).select_related("user")
        return page(self, rows, query, _shown)


class OneMember(Resource):
    @operation("admin", body=NewRole, returns=MemberOut)
    def patch(self, id: UUID, body: NewRole) -> Any:
        """Change a member's role"""
        return _shown([members.set_role(self.actor, id, body.role)])[0]

    @operation("admin")
    def delete(self, id: UUID) -> None:
        """Remove a member

        The API keys and invitations that they made end too.
        """
        members.remove_member(self.actor, id)


class Invitations(Resource):
    @operation("admin", query=Paging, returns=page_of(InvitationOut))
    def get(self, query: Paging) -> Any:
        """List invitations that were not yet accepted"""
        return page(self, Invitation.objects.of(self.workspace_id), query, InvitationOut)

    @operation("admin", body=NewInvitation, returns=NewInvitationOut, status=201)
    def post(self, body: NewInvitation) -> Any:
        """Invite someone by link"""
        invitation, token = members.invite(self.actor, body)
        shown = InvitationOut.model_validate(invitation)
        return NewInvitationOut(**dict(shown), url=self.link(f"/invitations/{token}"))


class OneInvitation(Resource):
    @operation("admin")
    def delete(self, id: UUID) -> None:
        """Withdraw an invitation"""
        members.withdraw_invitation(self.actor, id)


def _shown(rows: list[Member]) -> list[MemberOut]:
    guarded = with_second_factor([row.user_id for row in rows])
    return [
        MemberOut(**dict(PersonOut.model_validate(row)), second_factor=row.user_id in guarded)
        for row in rows
    ]

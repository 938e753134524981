"""Describes who is acting, in which workspace, and what they may do."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from workspaces.errors import Denied
from workspaces.models import ApiKey, Member, User, Workspace

Scope = Literal["read", "test", "invoke", "trace", "write", "admin"]
Role = Literal["owner", "editor", "viewer"]

OPERATOR = "the server's operator"
SCOPES: tuple[Scope, ...] = get_args(Scope)
ROLE_SCOPES: dict[str, frozenset[str]] = {
    "owner": frozenset(SCOPES),
    "editor": frozenset(SCOPES) - {"admin"},
    "viewer": frozenset({"read"}),
}


@dataclass(frozen=True)
class Actor:
    workspace: Workspace
    name: str
    scopes: frozenset[str]
    user: User | None = None
    key: ApiKey | None = None

    @classmethod
    def member(cls, member: Member) -> "Actor":
        return cls(member.workspace, member.user.email, ROLE_SCOPES[member.role], user=member.user)

    @classmethod
    def operator(cls, workspace: Workspace) -> "Actor":
        """Return the actor for whoever runs a command on the server."""
        return cls(workspace, OPERATOR, ROLE_SCOPES["owner"])

    @property
    def person(self) -> str:
        """Name the member, or the operator, who is responsible for this actor's keys and
        invitations.
        """
        return self.key.made_by if self.key else self.name

    def refreshed(self) -> "Actor":
        """Read the actor's rights again, since they may have ended while the request waited."""
        if self.key:
            key = ApiKey.objects.find(self.workspace, id=self.key.id)
            return replace(self, key=key, scopes=frozenset(() if key.revoked_at else key.scopes))
        if self.user:
            member = Member.objects.of(self.workspace).filter(user=self.user).first()
            return replace(self, scopes=ROLE_SCOPES[member.role] if member else frozenset())
        return self

    def require(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            needed = " or ".join(f'"{scope}"' for scope in any_of)
            raise Denied(
                f"This needs a key with the scope {needed}."
                if self.key
                else "Your role in this workspace does not allow this."
            )

    def require_all(self, scopes: frozenset[str]) -> None:
        """Refuse unless the actor has every scope, so that nobody grants more than they hold.

        A key with all the other scopes has an owner's rights, and may grant `trace` too.
        """
        if self.scopes | {"trace"} == ROLE_SCOPES["owner"]:
            return
        if missing := scopes - self.scopes:
            raise Denied(f"You cannot grant what you lack: {', '.join(sorted(missing))}.")

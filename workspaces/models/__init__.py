from workspaces.models.base import Owned, Workspace, index, unique
from workspaces.models.books import AuditEvent, IdempotencyKey, LedgerEntry, Secret, Wallet
from workspaces.models.people import ApiKey, Invitation, Member, User

__all__ = [
    "ApiKey",
    "AuditEvent",
    "IdempotencyKey",
    "Invitation",
    "LedgerEntry",
    "Member",
    "Owned",
    "Secret",
    "User",
    "Wallet",
    "Workspace",
    "index",
    "unique",
]

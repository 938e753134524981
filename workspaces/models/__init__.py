"""Exports the tables of workspaces, and the base that scopes every other table to one."""

from workspaces.models.audit import AuditEvent
from workspaces.models.base import Owned, Workspace, index, unique
from workspaces.models.idempotency import IdempotencyKey
from workspaces.models.people import ApiKey, Invitation, Member, User
from workspaces.models.secrets import Secret
from workspaces.models.wallet import LedgerEntry, Wallet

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

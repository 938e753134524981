"""Stores the users, members, invitations and API keys that give access to a workspace."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from workspaces.fields import JsonTextField
from workspaces.ids import new_id
from workspaces.models.base import Owned, index, unique


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").lower())


class User(AbstractBaseUser):
    """Represents a person, who may be a member of several workspaces.

    The email is kept in lower case.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    # Anyone can sign up with an address, or invite it and use the link. It is verified only if the
    # operator opened the account, or a link or single sign-on has proved the address.
    email_verified = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    USERNAME_FIELD = EMAIL_FIELD = "email"
    objects: ClassVar[Users] = Users()


class Member(Owned):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    role = models.CharField(max_length=10)

    class Meta:
        constraints = [unique("member_once", "user")]

    @property
    def email(self) -> str:
        return self.user.email


class Invitation(Owned):
    digest = models.CharField(max_length=64, unique=True)
    email = models.EmailField()
    role = models.CharField(max_length=10)
    expires_at = models.DateTimeField()
    # This is the email of the member who is responsible for it, or `actors.OPERATOR`.
    made_by = models.TextField(default="")
    # It has no link, and is accepted when the address is verified.
    on_verification = models.BooleanField(default=False)

    class Meta:
        indexes = [index("invitations", "id")]


class ApiKey(Owned):
    name = models.CharField(max_length=200)
    prefix = models.CharField(max_length=16)
    digest = models.CharField(max_length=64, unique=True)
    scopes = JsonTextField()
    # This is the email of the member who is responsible for it, or `actors.OPERATOR`.
    made_by = models.TextField(default="")
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "API key"
        indexes = [index("api_keys", "id")]

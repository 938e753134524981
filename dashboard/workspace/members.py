"""Manages members and invitations."""

from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from api.links import public_url
from api.resources.workspace.members import NewRole
from dashboard.access import PageRequest, open_workspace, page
from dashboard.accounts.claiming import PasswordForm, mail_link
from dashboard.accounts.switches import require_passwords
from dashboard.addresses import without_workspace
from dashboard.editing.forms import Form
from dashboard.paging import paged
from engine.errors import Invalid
from schedules.authority import schedules_by_member
from workspaces.access import members as service
from workspaces.access.credentials import with_second_factor
from workspaces.access.grants import working_keys
from workspaces.access.joining import check_password, open_account
from workspaces.access.members import NewInvitation
from workspaces.errors import Denied
from workspaces.models import Invitation, Member, User

ROLES = {
    "viewer": "Reads assistants, cases and runs, and changes nothing.",
    "editor": "Also edits, tests, chats, approves and publishes.",
    "owner": "Also manages providers, secrets, keys, members and the wallet.",
}


class InviteForm(Form):
    email = forms.EmailField(label="Email")
    role = forms.ChoiceField(
        label="Role", choices=[(role, role.capitalize()) for role in ROLES], initial="editor"
    )


@page(get="admin", post="admin")
def members(request: PageRequest) -> HttpResponseBase:
    form, made, link = InviteForm(request.POST or None), None, None
    workspace = request.actor.workspace
    people = Member.objects.of(workspace).select_related("user")
    if form.is_valid():
        try:
            new = NewInvitation.parse(form.cleaned_data)
            made, token = service.invite(request.actor, new)
        except Invalid as error:
            form.show(error)
        else:
            path = without_workspace(reverse("invitation", args=[token]))
            form, link = InviteForm(), public_url(request, path)
    listed = paged(request, people, size=200, oldest_first=True)
    keys = list(working_keys(workspace).values_list("made_by", "name"))
    schedules = schedules_by_member(workspace.id)
    context = {
        "form": form,
        "made": made,
        "link": link,
        "roles": ROLES,
        "page": listed,
        "rows": [
            (row, [name for by, name in keys if by == row.email], schedules[row.email])
            for row in listed.rows
        ],
        "with_second_factor": with_second_factor(row.user_id for row in listed.rows),
        "invitations": Invitation.objects.of(workspace).order_by("-id")[:200],
        "now": timezone.now(),
    }
    return render(request, "workspace/members.html", context)


@page(post="admin", of=Member)
def change_role(request: PageRequest, id: UUID) -> HttpResponseBase:
    role = NewRole.parse({"role": request.POST.get("role")}).role
    member = service.set_role(request.actor, id, role)
    messages.success(request, f"{member.email} is now {'a' if role == 'viewer' else 'an'} {role}.")
    stepped_down = member.user == request.actor.user and role != "owner"
    return redirect("workspace" if stepped_down else "members")


@page(post="admin", of=Member)
def remove(request: PageRequest, id: UUID) -> HttpResponseBase:
    service.remove_member(request.actor, id)
    if any(member.id == id for member in request.memberships):
        messages.success(request, f"You left {request.actor.workspace.name}.")
        return redirect("/")
    messages.success(request, "Removed.")
    return redirect("members")


@page(post="admin", of=Invitation)
def withdraw(request: PageRequest, id: UUID) -> HttpResponseBase:
    service.withdraw_invitation(request.actor, id)
    messages.success(request, "Withdrawn. Its link no longer works.")
    return redirect("members")


@page(get="nothing", post="nothing")
def invitation(request: PageRequest, token: str) -> HttpResponseBase:
    """Accept an invitation. The link can open a new account, but an existing one must log in.

    The inviter has this link too. So where there is mail, a second link proves the address.
    """
    found, form = service.find_invitation(token), PasswordForm(request.POST or None)
    account = User.objects.filter(email=found.email).first()
    if request.method == "POST":
        if isinstance(request.user, User):
            return _welcome(request, service.accept_invitation(token, request.user))
        require_passwords()
        if settings.MAIL_URL:
            return mail_link(request, found.email, invitation=token)
        if account:
            raise Denied(f"{found.email} has an account already. Log in to join.")
        if form.is_valid():
            password = form.cleaned_data["password"]
            try:
                check_password(found.email, password)
            except Invalid as error:
                form.show(error)
            else:
                user = open_account(
                    found.email, verified=False, password=password, invitation=token
                )
                login(request, user)
                return _welcome(request, Member.objects.find(found.workspace_id, user=user))
    context = {
        "invitation": found,
        "token": token,
        "account": account,
        "by_mail": bool(settings.MAIL_URL),
        "form": form,
    }
    return render(request, "workspace/invitation.html", context)


def _welcome(request: PageRequest, member: Member) -> HttpResponseBase:
    open_workspace(request, member.workspace_id)
    messages.success(request, f"Welcome to {member.workspace.name}.")
    return redirect("home")

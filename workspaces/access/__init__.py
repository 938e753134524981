"""Decides who may enter a workspace: members, invitations and API keys."""

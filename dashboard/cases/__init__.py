"""The Tests tab and the case form."""

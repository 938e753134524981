"""Listens to the wallet, which lies beneath this folder and so cannot call it."""

from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "webhooks"

    def ready(self) -> None:
        from webhooks.empty_wallet import forget_emptying, record_emptying
        from workspaces import wallet

        wallet.ran_out.connect(record_emptying)
        wallet.refilled.connect(forget_emptying)

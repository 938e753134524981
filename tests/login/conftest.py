from tests.support.login import fresh_throttles, mailbox, openid_provider, sso

__all__ = ["fresh_throttles", "mailbox", "openid_provider", "sso"]


def pytest_configure(config):
    """The provider uses what Authlib has deprecated, and Greenroom uses neither."""
    config.addinivalue_line("filterwarnings", "ignore:::authlib|oidc_provider_mock")

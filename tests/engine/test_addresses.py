"""The address classifier, which opens no socket."""

import pytest

from engine.outbound.addresses import AllowList, is_public, origin_of

pytestmark = pytest.mark.standalone

INTERNAL_IPV4 = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 168.63.129.16
    169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1
    203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
"""
INTERNAL_IPV6 = """
    :: ::1 ::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:a00:1::1 3fff::1 fc00::1
    fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1
"""
PUBLIC = """
    1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1111
    ::ffff:1.1.1.1 64:ff9b::1.1.1.1
"""


def test_only_the_public_internet_is_public():
    wrapped = [p + a for a in INTERNAL_IPV4.split() for p in ("", "::ffff:", "64:ff9b::")]
    assert [address for address in wrapped + INTERNAL_IPV6.split() if is_public(address)] == []
    assert [address for address in PUBLIC.split() if not is_public(address)] == []


def test_an_allow_list_opens_only_what_it_names():
    allowed = AllowList.parse(" 10.1.0.0/16,::1, 192.168.0.5:8000,[FD00:0::1]:80,Models.Lan:81,")
    opened = [("10.1.2.3", 1), ("::ffff:10.1.2.3", 1), ("::1", 1), ("192.168.0.5", 8000)]
    assert all(allowed.permits(*each) for each in [*opened, ("fd00::1", 80), ("1.1.1.1", 443)])
    closed = [("10.2.0.1", 1), ("127.0.0.1", 1), ("192.168.0.5", 8001), ("fd00::1", 81)]
    assert not any(allowed.permits(*each) for each in closed)
    assert allowed.names("models.lan.", 81)
    assert not allowed.names("models.lan", 80)
    assert not allowed.names("other.models.lan", 81)


@pytest.mark.parametrize(
    "entry", ["localhost", "10.0.0.0/33", "http://a:80", "a:0", "a:99999", "*:80", "a:80/v1", ":80"]
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(ValueError, match="GREENROOM_ALLOW_OUTBOUND") as refusal:
        AllowList.parse(f"10.0.0.0/8,{entry}")
    assert f'"{entry}"' in str(refusal.value)


def test_an_origin_has_one_spelling():
    assert origin_of("HTTPS://Shop.Example/a?b") == "https://shop.example:443"
    assert origin_of("http://shop.example") == "http://shop.example:80"
    assert origin_of("http://[::1]:8000/v1") == "http://[::1]:8000"

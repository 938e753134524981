"""Small media files, and a site that serves them."""

import base64

from tests.support.mock import Raw

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(200)
WAV = b"RIFF$\0\0\0WAVEfmt " + bytes(28)
PDF = b"%PDF-1.4\n"
PAGE = """<!doctype html><title>Shop</title><style>p {color: red}</style>
<script>alert("<p>")</script><!-- hidden --><h1 title="a > b">Re<b>turns</b></h1>
<p>Within 30
   days &amp; free.</p><table><tr><td>Caf\xe9</td><td>2</td></tr></table>"""


def typed(body, content_type):
    return Raw(200, body, {"Content-Type": content_type})


SITE = {
    "/page": typed(PAGE.encode("latin-1"), "text/html; charset=ISO-8859-1"),
    "/moved": Raw(302, "", {"Location": "/notes"}),
    "/notes": typed("a <b> {{C}}", "text/markdown"),
    "/image": typed(PNG, "image/png"),
    "/sound.wav": typed(WAV, "application/octet-stream"),
    "/paper": typed(PDF, "application/pdf"),
    "/archive": typed(b"PK", "application/zip"),
    "/song": typed(b"OggS", "audio/ogg"),
    "/blank": typed("<script>draw()</script>", "text/html"),
    "/long": typed("word " * 500_000, "text/plain"),
    "/gone": Raw(404),
    "/loop": Raw(302, "", {"Location": "/loop"}),
    "/elsewhere": Raw(302, "", {"Location": "mailto:someone@example.com"}),
}


def encoded(data):
    return base64.b64encode(data).decode()

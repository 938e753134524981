"""An upload reaches the model as media, as a link or a data URI does."""

import base64

from tests.support.answers import call_of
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


def play_parts(team, mock, parts):
    """Play each of `{name: (type, file_uri)}`. Returns the runs, and the parts that were sent."""
    mock.answer(lambda request: SITE.get(request.path, "OK"))
    cases = {
        name: {"content": [{"type": "text", "text": name}, {"type": kind, "file_uri": uri}]}
        for name, (kind, uri) in parts.items()
    }
    runs = team.play_all(cases)
    asked = [request.said for request in mock.requests if request.method == "POST"]
    return runs, {name["text"]: part for name, part in asked}


def test_media_reach_the_model_whether_linked_uploaded_or_embedded(team, mock):
    upload = team.ok("POST", "uploads", files={"file": ("cat.png", PNG)})["file_uri"]
    image = f"data:image/png;base64,{encoded(PNG)}"
    runs, sent = play_parts(
        team,
        mock,
        {
            "linked": ("image", f"{mock.origin}/image"),
            "uploaded": ("image", upload),
            "embedded": ("image", image),
            "audio": ("audio", f"{mock.origin}/sound.wav"),
            "video": ("video", f"{mock.origin}/film.mp4"),
        },
    )
    assert sent == {
        "linked": {"type": "image_url", "image_url": {"url": f"{mock.origin}/image"}},
        "uploaded": {"type": "image_url", "image_url": {"url": image}},
        "embedded": {"type": "image_url", "image_url": {"url": image}},
        "audio": {"type": "input_audio", "input_audio": {"data": encoded(WAV), "format": "wav"}},
        "video": {"type": "video_url", "video_url": {"url": f"{mock.origin}/film.mp4"}},
    }
    assert upload in str(call_of(runs["uploaded"])["messages"])
    assert all(encoded(PNG) not in str(call_of(run)) for run in runs.values())

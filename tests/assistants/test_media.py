"""An upload reaches the model as media, as a link or a data URI does."""

from tests.support.answers import call_of
from tests.support.media import PNG, SITE, WAV, encoded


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

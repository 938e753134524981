from tests.support.answers import assert_errored
from tests.support.media import PDF, PNG, SITE, encoded
from tests.support.mock import Raw


def play_parts(player, mock, parts):
    """Play each of `{name: (type, file_uri)}`. Returns the runs, and the parts that were sent."""
    mock.answer(lambda request: SITE.get(request.path, "OK"))
    cases = {
        name: {"content": [{"type": "text", "text": name}, {"type": kind, "file_uri": uri}]}
        for name, (kind, uri) in parts.items()
    }
    runs = player.play_all(cases)
    asked = [request.said for request in mock.requests if request.method == "POST"]
    return runs, {name["text"]: part for name, part in asked}


def test_a_url_is_fetched_and_given_as_its_type_allows(player, mock):
    names = ("page", "moved", "image", "sound.wav", "paper")
    _, sent = play_parts(player, mock, {name: ("url", f"{mock.origin}/{name}") for name in names})
    assert sent["page"]["text"].endswith(":\n\nShop\nReturns\nWithin 30 days & free.\nCafé 2")
    assert sent["moved"]["text"] == f"Content of {mock.origin}/moved:\n\na <b> {{{{C}}}}"
    assert sent["image"]["image_url"]["url"] == f"data:image/png;base64,{encoded(PNG)}"
    assert sent["sound.wav"]["input_audio"]["format"] == "wav"
    assert sent["paper"]["file"]["file_data"] == f"data:application/pdf;base64,{encoded(PDF)}"


def test_a_part_that_cannot_be_given_is_an_error_and_the_model_is_not_called(player, mock):
    reasons = {
        "archive": "application/zip",
        "blank": "holds no text",
        "long": "limit of 2 MB",
        "gone": "answered 404",
        "loop": "redirected more than 5 times",
        "elsewhere": "not a valid http",
    }
    parts = {name: ("url", f"{mock.origin}/{name}") for name in reasons} | {
        "ogg": ("audio", f"{mock.origin}/song"),
        "mismatch": ("image", "data:text/plain,hello"),
        "base64": ("image", "data:image/png;base64,@@@"),
    }
    runs, sent = play_parts(player, mock, parts)
    others = {"ogg": "WAV or MP3", "mismatch": "text/plain", "base64": "not valid base64"}
    assert_errored(runs, reasons | others)
    assert sent == {}


def test_a_page_is_fetched_once_for_a_whole_conversation(player, mock):
    mock.answer(lambda request: SITE.get(request.path, "OK"))
    first = {"content": [{"type": "url", "file_uri": f"{mock.origin}/notes"}]}
    player.play(transcript=[first, {"text": "And then?"}])
    assert [request.method for request in mock.requests] == ["GET", "POST", "POST"]
    assert "a <b>" in mock.requests[2].body["messages"][1]["content"][0]["text"]


def test_a_model_that_refuses_media_is_said_to(player, mock):
    mock.answer(Raw(500, {"error": {"message": "Cannot process this"}}))
    run = player.play(content=[{"type": "video", "file_uri": f"{mock.origin}/film.mp4"}])
    assert run["status"] == "errored"
    assert "Cannot process this. The model may not take parts of type video" in run["reason"]

import pytest

from tests.support.team import errors

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(30)
WAV = b"RIFF$\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80>\0\0\0}\0\0\x02\0\x10\0data\0\0\0\0"
MP4 = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(30)


@pytest.mark.parametrize(
    ("data", "mime_type"),
    [
        (PNG, "image/png"),
        (WAV, "audio/wav"),
        (MP4, "video/mp4"),
        (b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0" + bytes(400), "audio/mpeg"),
        (b"RIFF$\0\0\0WEBPVP8 " + bytes(30), "image/webp"),
        (b"%PDF-1.7\n", "application/pdf"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>", "text/plain"),
        (b"<!doctype html><script>1</script>", "text/plain"),
        (b"\x01\x02\xff\0\x03", "application/octet-stream"),
    ],
)
def test_an_upload_is_typed_by_its_content_and_served_as_that(team, data, mime_type):
    uploaded = team.post("uploads", files={"file": ("a.html", data, "text/html")}).json()
    assert uploaded["mime_type"] == mime_type
    served = team.get(uploaded["file_uri"].replace("upload:", "uploads/"))
    assert (served.content, served.headers["Content-Type"]) == (data, mime_type)
    assert served.headers["X-Content-Type-Options"] == "nosniff"


def test_the_same_bytes_get_the_same_uri(team):
    first, second = (team.post("uploads", files={"file": (name, PNG)}) for name in "ab")
    assert first.json() == second.json()


def test_a_missing_or_empty_file_is_refused(team):
    assert "file" in errors(team.post("uploads", json={}))
    assert "file" in errors(team.post("uploads", files={"file": ("a", b"")}))


def test_a_case_may_name_only_the_workspaces_own_uploads(team, outsider):
    file_uri = team.post("uploads", files={"file": ("a", PNG)}).json()["file_uri"]
    case = {"name": "picture", "content": [{"type": "image", "file_uri": file_uri}]}
    for each, status in ((team, 201), (outsider, 400)):
        each.assistant()
        assert each.post("assistants/bot/test-cases", json=case).status_code == status


def test_a_document_keeps_its_letters_in_windows_1252_or_in_the_encoding_that_it_names(team):
    western, japanese = (
        team.post("uploads", files={"file": ("a.txt", data)}).json()
        for data in ("Delivery costs £5".encode("cp1252"), "はい。".encode("cp932"))
    )
    assert "Windows-1252" in western["warnings"][0]
    knowledge = [
        {"title": "a", "file_uri": western["file_uri"]},
        {"title": "b", "file_uri": japanese["file_uri"], "encoding": "cp932"},
    ]
    team.assistant(knowledge=knowledge)
    assert team.get("assistants/bot/draft").json()["knowledge"] == [
        {"title": "a", "text": "Delivery costs £5"},
        {"title": "b", "text": "はい。"},
    ]


@pytest.mark.parametrize(
    ("saved_as", "named", "warns"),
    [("cp1252", {}, True), ("cp1252", {"encoding": "cp1252"}, False), ("utf-8", {}, False)],
)
def test_saving_a_draft_warns_of_a_document_read_as_windows_1252(team, saved_as, named, warns):
    upload = team.post("uploads", files={"file": ("a.txt", "Costs £5".encode(saved_as))}).json()
    team.assistant()
    document = {"title": "a", "file_uri": upload["file_uri"], **named}
    spec = team.read("assistants/bot/draft") | {"knowledge": [document]}
    for answer in (
        team.put("assistants/bot/draft", json=spec),
        team.patch("assistants/bot", json={"draft": spec}),
        team.put("assistants/bot", json={"slug": "bot", "draft": spec}),
        team.post("assistants", json={"slug": "other", "draft": spec}),
    ):
        assert answer.is_success
        assert ("Windows-1252" in answer.headers.get("X-Warning", "")) == warns


@pytest.mark.parametrize("kind", ["application/yaml", "application/json"])
def test_a_request_body_that_is_not_utf_8_is_refused(team, kind):
    team.assistant()
    body = '{"name": "a", "content": "Café"}'.encode("cp1252")
    refused = team.post("assistants/bot/test-cases", content=body, headers={"Content-Type": kind})
    assert (refused.status_code, "must be UTF-8" in refused.text) == (400, True)

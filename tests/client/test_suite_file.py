"""Reading `greenroom.yaml`, and writing a first one."""

import json

import httpx
import jsonschema
import pytest

from engine.formats.yaml_text import read_yaml
from greenroom import UsageError
from tests.support.pdf import pdf_with
from tests.support.processes import ROOT

pytestmark = pytest.mark.standalone

TOP = "assistant: bot\nspec:\n  provider: main\n  model: mock\n"
SPEC = f"{TOP}  prompt: Hi\n"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)


def test_init_writes_a_file_that_passes_and_that_its_schema_takes(cli, team, mock):
    team.assistant("other", model="ours")
    mock.answer("Welcome to Acme.")
    cli("init", "--assistant", "bot")
    text = cli.read("greenroom.yaml")
    spec = read_yaml(text)["spec"]
    assert spec["judge"] == spec["simulator"] == {"provider": "main", "model": "ours"}
    cli("test")
    assert "exists already" in cli("init", code=2).err

    schema = httpx.get(text.splitlines()[0].partition("$schema=")[2], verify=False).json()
    editor = jsonschema.Draft202012Validator(schema)
    editor.validate(read_yaml(text.replace("  # - name", "  - name").replace("  #   ", "    ")))
    editor.validate(read_yaml((ROOT / "assistants/demo/greenroom.yaml").read_text()))
    editor.validate(read_yaml(f"{TOP}  prompt: {{file: a.md}}\ntests: [{{file: b.yaml}}]"))
    assert not editor.is_valid(read_yaml(text.replace("evaluations", "evaluatons")))


def test_prompts_documents_media_and_cases_may_be_files_beside_it(cli, client, team, mock):
    cli.write("s/prompt.md", "\ufeffBe {{HOW}}.\r\n")
    cli.write("s/docs/returns.md", "Within 30 days.")
    cli.write("s/docs/fees.pdf", pdf_with("No fees."))
    cli.write("s/cat.png", PNG)
    cli.write(
        "s/cases/cat.yaml",
        "name: cat\nvariables: {HOW: 1.10}\n"
        "content: [{type: image, mime_type: image/png, file_uri: {file: ../cat.png}}]",
    )
    file = cli.write(
        "s/greenroom.yaml",
        f"{TOP}  prompt: {{file: prompt.md}}\n  knowledge:\n"
        "    - {title: Returns, text: {file: docs/returns.md}}\n"
        "    - {title: Fees, text: {file: docs/fees.pdf}}\n"
        "tests:\n  - file: cases\\cat.yaml\n",
    )
    assert client.wait(client.start_file(file)).status == "passed"
    system, user = mock.requests[0].body["messages"]
    assert system["content"].startswith("Be 1.10.\n")
    assert user["content"][0]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")
    documents = team.read("assistants/bot/draft")["knowledge"]
    assert [each["text"].strip() for each in documents] == ["Within 30 days.", "No fees."]


@pytest.mark.parametrize("name", ["../notes.txt", "link.txt", "{folder}/notes.txt", ".env"])
def test_no_file_is_sent_from_outside_its_folder_or_from_hiding(cli, client, team, name):
    cli.write("s/.env", "Private")
    (cli.folder / "s/link.txt").symlink_to(cli.write("notes.txt", "Private"))
    prompt = f"  prompt: {{file: {name.format(folder=cli.folder)}}}"
    with pytest.raises(UsageError, match=r"yaml:5: spec.prompt: .* is (outside|hidden)"):
        client.push(cli.write("s/greenroom.yaml", TOP + prompt))
    assert team.all("assistants") == []


MISTAKES = {
    f"{SPEC}test: []": ':6: test: Unknown field. Did you mean "tests"?',
    f"{SPEC}  paramters: {{}}": ':6: spec.paramters: Unknown field. Did you mean "parameters"?',
    f"{SPEC}tests:\n  - file: more.yaml": "more.yaml:3: 0.evaluatons: Unknown field. Did you mean",
    f"{SPEC}  prompt: Again": ':6: The key "prompt" is repeated.',
    f"{SPEC}tests:\n\t- name: a": "Indent with spaces, not tabs.",
    "assistant:\xa0bot\nspec: {}": "no-break space",
    f"{TOP}  prompt: Rule one: be kind.": 'Put quotes around text that holds ": ".',
    f"{TOP}  prompt: {{{{NAME}}}}": ":5: A key must be text. Quote a value",
    f"{SPEC}tests:\n  name: a": ":6: tests: Must be a list.",
    f"{SPEC}tests: [{{file: greenroom.yaml}}]": "is already part of this suite",
    f"{SPEC}tests: [{{file: lost.yaml}}]": ":6: tests.0: There is no file",
    f"{SPEC}tests: {'[' * 70}{']' * 70}": "Nested more than 64",
    "x-0: &a0 [a, a]\n"
    + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)): "Aliases repeat",
    "": "holds the keys assistant, spec and tests",
}


def test_a_mistake_is_named_with_its_file_and_line(cli, client):
    cli.write("more.yaml", "- name: a\n  content: Hi\n  evaluatons: []\n")
    for text, message in MISTAKES.items():
        with pytest.raises(UsageError) as refusal:
            client.start_file(cli.write("greenroom.yaml", text))
        assert message in str(refusal.value)


def test_a_file_saved_on_windows_has_the_same_hash(cli, client):
    text = f"{TOP}  prompt: |\n    Grüße\n    Two\n"
    windows = text.replace("\n", "\r\n")
    forms = [text.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")]
    assert len({client.push(cli.write("greenroom.yaml", form)) for form in forms}) == 1


@pytest.mark.parametrize("escaped", [True, False])
def test_a_json_file_is_read_as_json_reads_it(cli, client, team, escaped):
    spec = {"provider": "main", "model": "mock", "prompt": '😀 \\ud83d "\x7f\x85\u2028'}
    text = json.dumps({"assistant": "bot", "spec": spec}, ensure_ascii=escaped, indent="\t")
    client.push(cli.write("suite.json", text))
    assert team.read("assistants/bot/draft") == spec

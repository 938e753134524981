"""`greenroom save-test`."""

import pytest

from tests.client.test_pytest_plugin import run_pytest

pytestmark = pytest.mark.standalone

PATH = "tests/greenroom/test_where_is_my_parcel.py"


@pytest.fixture
def run(team):
    return team.play(content='Where is "my" parcel?')


def test_a_run_becomes_a_test_that_passes_and_is_replaced_only_when_confirmed(cli, team, run):
    cli("save-test", run["url"])
    assert "1 passed" in run_pytest(cli)
    edited = cli.read(PATH) + "# Mine\n"
    cli.write(PATH, edited)
    assert "was kept" in cli("save-test", run["id"], code=2).err
    assert cli.read(PATH) == edited
    assert len(team.all("assistants/bot/test-cases")) == 1
    cli("save-test", run["id"], "--name", "again", input="y\n")
    assert 'name="again"' in cli.read(PATH)


@pytest.mark.parametrize(
    ("path", "refusal"),
    [("test.txt", "end in .py"), ("link/test_a.py", "outside"), ("mine.py", "did not write")],
)
def test_a_path_must_be_a_new_python_file_inside_the_folder(cli, team, run, path, refusal):
    cli.write("mine.py", "# Mine\n")
    (cli.folder / "link").symlink_to(cli.folder.parent)
    assert refusal in cli("save-test", run["id"], "--path", path, "--yes", code=2).err
    assert cli.read("mine.py") == "# Mine\n"
    assert team.all("assistants/bot/test-cases") == []

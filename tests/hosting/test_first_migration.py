from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import environment, manage


@pytest.mark.standalone
def test_two_commands_that_start_together_on_a_new_database_both_work(tmp_path):
    def create(name):
        owner = f"{name}@example.com"
        return manage(environment(tmp_path), "create_workspace", name, "--owner", owner)

    with ThreadPoolExecutor() as pool:
        made = list(pool.map(create, ["one", "two"]))

    assert [each.returncode for each in made] == [0, 0], [each.stderr for each in made]

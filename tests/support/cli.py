"""The real `greenroom` command, in a folder of its own, with a workspace's key."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from engine.formats.yaml_text import write_yaml
from tests.support.team import SPEC, filled


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, team, folder):
        self.folder, self.python = folder, sys.executable
        self.env = os.environ | {"GREENROOM_URL": team.server_url, "GREENROOM_API_KEY": team.key}

    def __call__(self, *arguments, code=0, input="", **env):
        """Run to the end, and insist on this exit code unless it is None."""
        with self.start(*arguments, **env) as process:
            return self.finish(process, code=code, input=input)

    def start(self, *arguments, module="greenroom", **env):
        return subprocess.Popen(
            [self.python, "-P", "-m", module, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | env,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def finish(self, process, code=0, input=""):
        try:
            out, err = process.communicate(input, timeout=120)
        finally:
            process.kill()
        assert code in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return Ran(process.returncode, out, err)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def suite(self, *cases, file="greenroom.yaml", slug="bot", **spec):
        """Write a suite file, with `spec` laid over a minimal one."""
        tests = [filled(case, f"case {place}") for place, case in enumerate(cases)]
        draft = spec if "agent" in spec else SPEC | spec
        return self.write(file, write_yaml({"assistant": slug, "spec": draft, "tests": tests}))

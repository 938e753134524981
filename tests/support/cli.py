"""The `greenroom` command, in a folder of its own, with a workspace's key."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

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
        self.env.pop("DJANGO_SETTINGS_MODULE", None)  # A user's pytest would load our server.

    def __call__(self, *arguments, code=0, input="", **env):
        """Run to the end, and insist on this exit code unless it is None."""
        arguments = list(map(str, arguments))
        if self._needs_a_process(arguments, self.env | env):
            with self.start(*arguments, **env) as process:
                return self.finish(process, code=code, input=input)
        with contextlib.chdir(self.folder), patch.dict(os.environ, self.env | env):
            return _checked(_run_here(arguments, input), code)

    def _needs_a_process(self, arguments, env):
        """A user's code, another interpreter and its settings must stay out of this process."""
        changed = [name for name, value in env.items() if os.environ.get(name) != value]
        return (
            self.python != sys.executable
            or threading.current_thread() is not threading.main_thread()
            or not all(name.startswith(("GREENROOM_", "PYTEST_")) for name in changed)
            or any(word.startswith(("attach", "--agent")) for word in arguments)
            or any(Path(self.folder).rglob("*.py"))
        )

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
        return _checked(Ran(process.returncode, out, err), code)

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


def _checked(ran, code):
    assert code in (None, ran.code), f"exit {ran.code}\n{ran.out}\n{ran.err}"
    return ran


def _run_here(arguments, input):
    from greenroom.cli import main

    stdin, out, err = (
        io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8") for text in (input, "", "")
    )
    on_sigterm, code = signal.getsignal(signal.SIGTERM), 0
    with patch.multiple(sys, argv=["greenroom", *arguments], stdin=stdin, stdout=out, stderr=err):
        try:
            main()
        except SystemExit as ended:
            code = ended.code or 0
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
    out.seek(0)
    err.seek(0)
    return Ran(code, out.read(), err.read())

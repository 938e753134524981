"""Real processes on loopback: the server, workers, PostgreSQL and Redis."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "it never happened"
        time.sleep(min(0.2, 0.01 + waited / 20))  # Asking often would slow what is awaited.
    return value


def environment(data_dir, **settings):
    """For an installation of its own, whatever this process has been told."""
    ours = ("GREENROOM_", "OPENAI_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | {"GREENROOM_DATA_DIR": str(data_dir)} | settings


def manage(env, *arguments, **options):
    command = [sys.executable, ROOT / "manage.py", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, **options)


class Process:
    """Runs in a process group of its own, so that `kill` reaches its children and nothing else."""

    def __init__(self, command, **options):
        self._command, self._options = command, options
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115
        self.process = None

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def start(self):
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            **self._options,
        )
        try:
            eventually(self._is_up, 300)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_up(self):
        assert self.process.poll() is None, self.output
        return self.ready()

    def ready(self):
        return True

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Server(Process):
    def __init__(self, env, *arguments):
        self.env, self.port = env, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        serve = [sys.executable, ROOT / "manage.py", "serve", "--port", str(self.port)]
        super().__init__([*serve, *arguments], env=env)

    def ready(self):
        with contextlib.suppress(ConnectionError, httpx.TransportError):
            socket.create_connection(("127.0.0.1", self.port)).close()  # Far cheaper than a client.
            return httpx.get(f"{self.url}/healthz", verify=False).status_code == 200

    def printed(self, label):
        """A value from the first start's greeting, such as the `API key`."""
        return re.search(rf"{label}: +(\S+)", self.output)[1]


class Worker(Process):
    def __init__(self, env):
        allowed = {"GREENROOM_ALLOW_OUTBOUND": "127.0.0.0/8"}
        command = [sys.executable, "-m", "celery", "-A", "workers", "worker"]
        super().__init__(command, env=allowed | env, cwd=ROOT)


def postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else shutil.which(name)


def can_host():
    return bool(postgres_program("initdb") and shutil.which("redis-server"))


class Postgres(Process):
    def __init__(self, *settings, template=None):
        """`template` is a data folder to start from a copy of."""
        self.port, self._folder = free_port(), tempfile.TemporaryDirectory()
        self.data = Path(self._folder.name, "data")
        self.url = f"postgres://greenroom@127.0.0.1:{self.port}/postgres"
        options = {"cwd": self._folder.name}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options["user"] = "nobody"
            shutil.chown(self._folder.name, "nobody")
        initdb = [postgres_program("initdb"), "-D", "data", "-U", "greenroom", "-E", "UTF8"]
        if template:
            shutil.copytree(template, self.data)
            for path in [self.data, *self.data.rglob("*")] if "user" in options else []:
                shutil.chown(path, options["user"])
        else:
            subprocess.run([*initdb, "--no-sync"], check=True, capture_output=True, **options)
        command = [postgres_program("postgres"), "-D", "data", "-k", "", "-h", "127.0.0.1"]
        super().__init__([*command, "-p", str(self.port), *settings], **options)

    def ready(self):
        probe = [postgres_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(probe).returncode == 0

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        self._folder.cleanup()


class Redis(Process):
    def __init__(self, certificate=None):
        """`certificate` is a file that holds a certificate and its key, to serve TLS with."""
        self.port = free_port()
        self.url = f"redis{'s' if certificate else ''}://127.0.0.1:{self.port}/0"
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        if certificate:
            address[-2:] = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            address += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
        super().__init__(["redis-server", *address, "--save", ""])

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class PgBouncer(Process):
    """Pools in transaction mode, and takes server connections in turn so that none is relied on."""

    def __init__(self, postgres):
        self.port, self._settings = free_port(), tempfile.NamedTemporaryFile("w")  # noqa: SIM115
        self.url = f"postgres://greenroom@127.0.0.1:{self.port}/postgres"
        self._settings.write(
            f"[databases]\npostgres = host=127.0.0.1 port={postgres.port} user=greenroom\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nauth_type = any\n"
            "unix_socket_dir =\npool_mode = transaction\nserver_round_robin = 1\n"
            "server_reset_query_always = 1\nlog_connections = 0\n"
        )
        self._settings.flush()
        os.chmod(self._settings.name, 0o644)
        options = {"user": "nobody"} if os.geteuid() == 0 else {}
        super().__init__(["pgbouncer", self._settings.name], **options)

    ready = Redis.ready

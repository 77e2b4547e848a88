"""Real servers in temporary folders, for tests and benchmarks."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest


def find_program(name, *folders):
    if found := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return Path(found).resolve()
    if name in os.environ.get("REQUIRED_SERVERS", "").split():
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


class Postgres:
    """A cluster that listens only on a socket in its folder. Unless `durable`, it does not wait for the disk."""

    def __init__(self, *, durable=False):
        self._programs = find_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).parent
        self._durable = durable
        self._numbers = itertools.count()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._as_owner = {"cwd": self.folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            self._as_owner["user"] = "nobody"
            shutil.chown(self.folder, "nobody")
        options = ["--username=memeaudit", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([self._programs / "initdb", *options, "data"], check=True, capture_output=True, **self._as_owner)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://memeaudit@/{name}?host={self.folder}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def start(self):
        options = ["-D", "data", "-k", self.folder, "-h", "", "-N", "300", *([] if self._durable else ["-F"])]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen([self._programs / "postgres", *options], stderr=log, **self._as_owner)
        while self._process.poll() is None:
            with suppress(psycopg.OperationalError):
                return self.execute("SELECT 1")
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")

    def stop(self):
        """As in a crash: connections break, and the next start replays the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def database(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

"""Real servers in temporary folders, for tests and benchmarks."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psycopg
import pytest

from tests.browser.server import free_port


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


class SeaweedFS:
    """An S3 server on loopback, with one bucket. `environment` is all that a client needs."""

    BUCKET = "memes"

    def __init__(self):
        self._program = find_program("weed", Path(sys.prefix) / "seaweedfs/bin")

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="seaweedfs-"))
        keys = {"accessKey": "memeaudit", "secretKey": "only-for-tests"}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")]
        ports = dict(zip(names, _distinct_ports(len(names)), strict=True))
        options = ports | {
            "ip": "127.0.0.1",
            "dir": ".",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.minFreeSpace": "0",
        }
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        command = [self._program, "server", *(f"-{name}={value}" for name, value in options.items())]
        one_volume = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # It waits 15 s before it makes a second.
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, env=one_volume, cwd=self.folder, stdout=log, stderr=log)
        try:
            self._make_bucket(ports["s3.port"])
        except BaseException:
            self.__exit__()
            raise
        return self

    def _make_bucket(self, port):
        import fsspec

        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                break
            time.sleep(0.1)
        else:
            raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()}")
        with mock.patch.dict(os.environ, self.environment):
            self.files = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
            self.files.mkdir(self.BUCKET)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)


def _distinct_ports(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return ports

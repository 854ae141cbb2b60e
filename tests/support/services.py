"""PostgreSQL, Redis and SeaweedFS, started for the tests on loopback and gone afterwards."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.serving import eventually

S3_KEYS = {"AWS_ACCESS_KEY_ID": "faultcap", "AWS_SECRET_ACCESS_KEY": "for-tests-only"}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def program(name):
    """Debian keeps PostgreSQL's programs off PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert found, f"This test needs {name} on PATH."
    return str(found)


@contextlib.contextmanager
def running(command, answers, folder, stop=signal.SIGKILL, **options):
    """Run a server until `answers()` stops raising, and for as long as the block lasts."""
    log = Path(folder, "server.log")

    def is_up():
        assert process.poll() is None, log.read_text()[-4000:]
        with contextlib.suppress(Exception):
            answers()
            return True

    with log.open("a") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output, **options)
    try:
        eventually(is_up)
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


def _is_alive(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())


class PostgreSQL:
    start = process = None

    def __init__(self, port, log):
        self.port, self.log = port, log

    def crash(self):
        """SIGKILL for the server and every backend, then a start that recovers from the WAL."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        backends = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for each in [*backends, pid]:
            os.kill(int(each), signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not any(_is_alive(each) for each in backends))
        self.process = self.start()

    def url(self, name):
        return f"postgresql://faultcap@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, name, template="template0"):
        with contextlib.suppress(psycopg.errors.DuplicateDatabase):
            self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def dump(self, name):
        return subprocess.run([program("pg_dump"), self.url(name)], capture_output=True, check=True).stdout


@contextlib.contextmanager
def postgresql_on(port, *, fsync=False):
    # PostgreSQL will not run as root.
    user = {"user": pwd.getpwnam("nobody").pw_uid} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="faultcap-postgresql-") as folder:
        os.chown(folder, user.get("user", -1), -1)
        options = ["-D", "data", "-U", "faultcap", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([program("initdb"), *options], cwd=folder, check=True, capture_output=True, **user)
        command = [program("postgres"), "-D", "data", f"--fsync={fsync}", "-h", "127.0.0.1", "-p", port, "-k", ""]
        server = PostgreSQL(port, Path(folder, "server.log"))
        with contextlib.ExitStack() as stack:
            server.start = lambda: stack.enter_context(
                running(command, lambda: server.execute("SELECT 1"), folder, signal.SIGQUIT, **user)
            )
            server.process = server.start()
            yield server


@contextlib.contextmanager
def redis_on(port, *options):
    import redis

    with tempfile.TemporaryDirectory() as folder:
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
        with running(command, lambda: redis.Redis("127.0.0.1", port, retry=None).ping(), folder):
            yield f"redis://127.0.0.1:{port}/0"


@contextlib.contextmanager
def s3_bucket():
    """The variables that point Faultcap at a new bucket."""
    import boto3
    from botocore.config import Config

    flags = [f"-{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    access, secret = S3_KEYS.values()
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=access,
        aws_secret_access_key=secret,
        config=Config(retries={"total_max_attempts": 1}),
    )

    def takes_objects():
        with contextlib.suppress(client.exceptions.BucketAlreadyOwnedByYou, client.exceptions.BucketAlreadyExists):
            client.create_bucket(Bucket="faultcap")
        client.put_object(Bucket="faultcap", Key="probe", Body=b"x" * 4096)

    with tempfile.TemporaryDirectory() as folder:
        identity = {"name": "faultcap", "credentials": [{"accessKey": access, "secretKey": secret}]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        command = [
            *(program("weed"), "server", "-ip=127.0.0.1", f"-dir={folder}", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("s3", "filer")),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        with running(command, takes_objects, folder):
            yield {
                "FAULTCAP_BLOB_URL": f"s3://faultcap/store?endpoint_url={endpoint}&region_name=us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                **S3_KEYS,
            }


@pytest.fixture(scope="session")
def postgresql():
    with postgresql_on(*free_ports(1)) as server:
        yield server

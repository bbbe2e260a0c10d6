"""Real servers on loopback, each a process that the tests start and end."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

HOST = "127.0.0.1"
ACCESS_KEY, SECRET_KEY = "dummy-access-7c1e", "dummy-secret-93bd"
DATABASE_PASSWORD, WEB_PASSWORD = "dummy-database-5a60", "dummy-web-e48f"
SECRETS = (ACCESS_KEY, SECRET_KEY, DATABASE_PASSWORD, WEB_PASSWORD)


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def closed_port():
    """A port of our own that refuses connections: it is bound, and nothing listens."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def wait_until(ready, what, process=None):
    deadline = time.monotonic() + 240
    while not ready():
        assert time.monotonic() < deadline and not (process and process.poll()), f"no {what}"
        time.sleep(0.1)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def start(arguments, folder, name, **options):
    with (folder / f"{name}.log").open("ab") as log:
        words = [str(argument) for argument in arguments]
        options = {"cwd": folder, "stdout": log, "stderr": log, **options}
        return subprocess.Popen(words, start_new_session=True, **options)


def stop(process, how=None):
    if process.poll() is None:
        os.killpg(process.pid, how or signal.SIGKILL)
    process.wait()


@contextmanager
def serving(arguments, folder, name, port, how=None, **options):
    process = start(arguments, folder, name, **options)
    try:
        wait_until(lambda: listening(port), f"{name}: see {folder}", process)
        yield process
    finally:
        stop(process, how)


def program(name, candidates):
    if found := next((path for path in candidates if path and Path(path).exists()), None):
        return Path(found)
    absent = pytest.fail if os.environ.get("AEROTRAIT_REQUIRE_SERVERS") else pytest.skip
    return absent(f"{name} is not installed; .ci/install-servers installs it")


class Dask:
    """A scheduler, and workers whose working folder is not the tests'."""

    def __init__(self, folder, port):
        self.folder, self.address, self.workers = folder, f"tcp://{HOST}:{port}", []

    def staff(self, count=2):
        from aerotrait.core.cluster.scheduler import worker_threads

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        wait_until(lambda: worker_threads(self.address) == len(self.workers), "farewell")
        own = ["--no-nanny", "--nthreads", 1, "--local-directory", self.folder]
        while len(self.workers) < count:
            self.workers.append(start(_dask("worker", self.address, *own), self.folder, "worker"))
        wait_until(lambda: worker_threads(self.address) == count, f"workers: see {self.folder}")

    def kill_one(self):
        stop(self.workers.pop(0))


def _dask(kind, *arguments):
    quiet = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
    return [sys.executable, "-m", f"distributed.cli.dask_{kind}", *arguments, *quiet]


@contextmanager
def dask(folder):
    cluster = Dask(folder, port := free_port())
    with serving(_dask("scheduler", "--port", port), folder, "scheduler", port) as process:
        cluster.scheduler = process
        try:
            yield cluster
        finally:
            while cluster.workers:
                cluster.kill_one()


@contextmanager
def postgres():
    """The address of an empty database, with its password."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = program("PostgreSQL", [*debian, shutil.which("initdb")])
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), free_port()
        (folder / "password").write_text(DATABASE_PASSWORD, encoding="utf-8")
        for path in (folder, folder / "password") if user else ():
            shutil.chown(path, **user)
        setup = [initdb, "-D", "db", "-U", "team", "--pwfile=password", "-A", "scram-sha-256"]
        assert start([*setup, "--no-sync", "-E", "UTF8"], folder, "initdb", **user).wait() == 0
        server = [initdb.with_name("postgres"), "-D", "db", "-h", HOST, "-p", port, "-k", "", "-F"]
        with serving(server, folder, "postgres", port, signal.SIGINT, **user):
            ready = [initdb.with_name("pg_isready"), "-q", "-h", HOST, "-p", str(port)]
            wait_until(lambda: subprocess.run(ready).returncode == 0, "database")
            yield f"postgresql+psycopg://team:{DATABASE_PASSWORD}@{HOST}:{port}/postgres"


@contextmanager
def mlflow_server(folder, database):
    port = free_port()
    server = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", port]
    server += ["--workers", 1, "--artifacts-destination", folder / "artifacts"]
    settings = {"MLFLOW_BACKEND_STORE_URI": database, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(server, folder, "mlflow", port, env=os.environ | settings):
        yield f"http://ann:{WEB_PASSWORD}@{HOST}:{port}"


@contextmanager
def s3_server(folder):
    """SeaweedFS, which checks signatures: the port of S3, and that of its own statistics."""
    weed = program("SeaweedFS", [Path(sys.prefix) / "servers/bin/weed", shutil.which("weed")])
    parts = ("master", "volume", "filer", "s3")
    names = ["metricsPort", *(f"{part}.port{kind}" for part in parts for kind in ("", ".grpc"))]
    with ExitStack() as held:  # all at once, so that no two are the same
        ports = {name: held.enter_context(closed_port()) for name in names}
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "team", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}), encoding="utf-8")
    options = {
        **ports,
        **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind", "metricsIp"), HOST),
        **{"dir": folder, "filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"},
        **{"s3": "true", "s3.config": "keys.json", "s3.port.iceberg": 0},
        **{"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64},
        **{"volume.max": 40, "volume.minFreeSpace": 0},
    }
    server = [weed, "-logtostderr", "server", *(f"-{key}={own}" for key, own in options.items())]
    with serving(server, folder, "seaweedfs", ports["s3.port"]):
        yield ports["s3.port"], ports["metricsPort"]
    for part in parts:
        port = ports[f"{part}.port.grpc"]
        Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


def aws_settings(port):
    """Dummy keys and an explicit endpoint, so that no library looks for either elsewhere."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": str(Path(__file__).with_name("aws.ini")),
        "AWS_SHARED_CREDENTIALS_FILE": str(Path(__file__).with_name("aws.ini")),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
        # GDAL's equivalents. The first and last are where it would go if it were told nothing.
        "AWS_S3_ENDPOINT": f"{HOST}:{port}/unset",
        "CPL_AWS_AUTODETECT_EC2": "YES",
        "CPL_AWS_EC2_API_ROOT_URL": f"http://{HOST}:{port}/unset",
    }

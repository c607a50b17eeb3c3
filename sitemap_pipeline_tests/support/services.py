"""Real servers on loopback, for tests and benchmarks. Each lives in a temporary folder and ends with its block."""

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
from random import SystemRandom

import psutil

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "sitemap_pipeline"]
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "MINIO_UPDATE": "off",
    "NO_PROXY": "*",
}


class Missing(Exception):
    pass


def program(name):
    postgres = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    places = [os.environ["PATH"], "/usr/sbin", str(ROOT / ".tools" / "bin"), *postgres]
    if found := shutil.which(name, path=os.pathsep.join(places)):
        return found
    raise Missing(f"{name} is not installed")


def free_port():
    """Below the range that outgoing connections take their ports from, so that none takes it meanwhile."""
    while True:
        port = SystemRandom().randrange(12_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not hold within {seconds} seconds")
        time.sleep(0.1)
    return found


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for each in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(words, *, port=None, stop=signal.SIGINT, **options):
    """A process that is stopped when the block ends, with all that it started."""
    with tempfile.TemporaryFile("w+") as log:
        options = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL} | options
        process = subprocess.Popen(list(map(str, words)), **options)
        try:
            if port:
                wait_for(lambda: is_listening(port) or process.poll() is not None, 90, f"port {port}")
                assert process.poll() is None, f"{words[0]} stopped"
            yield process
        except BaseException:
            log.seek(0)
            print(log.read()[-4000:], file=sys.stderr)
            raise
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@contextmanager
def _folder(owner=None):
    """Database servers refuse to run as root."""
    user = owner if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="sitemap-service-") as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), {"user": user, "cwd": folder}


@contextmanager
def postgres():
    initdb, port = Path(program("initdb")).resolve(), free_port()
    with _folder("nobody") as (folder, options):
        setup = [initdb, "-D", folder / "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        settings = ["-h", "127.0.0.1", "-p", port, "-k", folder, "-F", "-c", "timezone=Asia/Tokyo"]
        with running([initdb.with_name("postgres"), "-D", folder / "data", *settings], port=port, **options):
            ready = [initdb.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql://postgres@127.0.0.1:{port}"


@contextmanager
def mariadb():
    server, port = program("mariadbd"), free_port()
    with _folder("nobody") as (folder, options):
        data = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M", f"--tmpdir={folder}"]
        setup = [program("mariadb-install-db"), *data, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        words = [server, *data, *network, "--character-set-server=utf8mb4"]
        with running(words, port=port, stop=signal.SIGKILL, **options):
            yield f"mariadb://root@127.0.0.1:{port}"


@contextmanager
def minio():
    import httpx

    server, port = program("minio"), free_port()
    keys = {"MINIO_ROOT_USER": OFFLINE["AWS_ACCESS_KEY_ID"], "MINIO_ROOT_PASSWORD": OFFLINE["AWS_SECRET_ACCESS_KEY"]}
    environment = os.environ | OFFLINE | keys | {"MINIO_BROWSER": "off"}
    with _folder() as (folder, _):
        words = [server, "server", folder / "data", "--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
        with running(words, port=port, env=environment, stop=signal.SIGKILL):
            url = f"http://127.0.0.1:{port}"
            wait_for(lambda: httpx.get(f"{url}/minio/health/cluster", trust_env=False).status_code == 200)
            yield url


@contextmanager
def redis():
    port = free_port()
    with _folder() as (folder, _):
        words = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        with running(words, port=port):
            yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def nginx(server_block, port):
    """One worker, with this inside its `http` block."""
    with _folder() as (folder, _):
        temporary = "".join(f"{k}_temp_path {folder};" for k in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        user = "user root;" if os.geteuid() == 0 else ""
        (folder / "nginx.conf").write_text(
            f"{user} daemon off; worker_processes 1; pid {folder}/pid; error_log stderr; events {{}}\n"
            f"http {{ access_log off; {temporary}\n{server_block}\n}}"
        )
        with running([program("nginx"), "-c", folder / "nginx.conf", "-e", "stderr"], port=port):
            yield


@contextmanager
def public_app(*site_files, workers=1, **options):
    port = free_port()
    sites = [word for file in site_files for word in ("--site", file)]
    with running([*COMMAND, "serve", "--port", port, "--workers", workers, *sites], port=port, **options):
        yield port

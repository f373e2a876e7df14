"""For tests that need a real sandbox. `.ci/setup/10-sandboxes.sh` provides all of it."""

import os
import secrets
import shutil
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from support import wait_until

#: Debian with bash, git, python3 and pytest.
TEST_IMAGE = "localhost/paribus-test:1"


def require_bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")


def require_podman():
    if not _has_test_image():
        pytest.skip(f"Podman or {TEST_IMAGE} is missing; see .ci/setup/10-sandboxes.sh")


@cache
def _has_test_image():
    probe = ["podman", "image", "exists", TEST_IMAGE]
    return bool(shutil.which("podman")) and subprocess.run(probe).returncode == 0


@contextmanager
def docker_through_podman():
    """Yields the environment variables that point the docker client at a service of our own."""
    require_podman()
    if not shutil.which("docker"):
        pytest.skip("the docker client is not installed")
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/podman.sock"
        words = ["podman", "system", "service", "--time=300", address]
        service = subprocess.Popen(words, cwd=folder)  # it leaves a file when memory runs out
        try:
            wait_until(Path(folder, "podman.sock").exists)
            yield {"DOCKER_HOST": address, "DOCKER_BUILDKIT": "0", "DOCKER_CONFIG": folder}
        finally:
            service.terminate()
            service.wait()


def as_ordinary_user(words, readable, **options):
    """As root, run a command as `nobody`, who can reach `readable` paths under private folders."""
    paths = sorted({Path(path).resolve() for path in readable})
    closed = {up for path in paths for up in path.parents if not up.stat().st_mode & 0o001}
    view = ["--dev-bind", "/", "/"]
    for folder in sorted(closed):
        view += ["--perms", "0755", "--tmpfs", folder]
    for path in paths:
        if not closed.isdisjoint(path.parents):
            view += ["--perms", "0755", "--dir", path.parent, "--ro-bind", path, path]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 65534, 65534)
        drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home, "TMPDIR": home}
        return subprocess.run(
            ["bwrap", *view, "--die-with-parent", "--", *drop, *words],
            env=environment | {"PYTHONDONTWRITEBYTECODE": "1", "CI": os.environ.get("CI", "")},
            capture_output=True,
            text=True,
            **options,
        )


def on_backends(*names):
    """Runs a test once for each name, given to its `backend` fixture."""
    return pytest.mark.parametrize("backend", names, indirect=True)


def unique_sleep():
    """A long `sleep` command that no other test runs."""
    return f"sleep 300.{secrets.randbelow(10**12)}"


def is_running(command):
    return subprocess.run(["pgrep", "-fx", command], capture_output=True).returncode == 0


@contextmanager
def echo_socket():
    """A Unix socket that answers a line with that line in capitals."""

    class Echo(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(self.rfile.readline().upper())

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/socket", Echo) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield Path(folder, "socket")
        finally:
            server.shutdown()

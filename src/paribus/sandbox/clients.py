"""Calls to the `podman` and `docker` programs, whose command lines are nearly the same."""

import shutil
import subprocess
from pathlib import Path

from paribus.contract import Unavailable
from paribus.sandbox.interface import SANDBOX_BROKEN, SANDBOX_MISSING

INSTALL = {
    "podman": "install it with: sudo apt install podman (or dnf install podman)",
    "docker": "install it with: sudo apt install docker.io",
}
_PATIENCE_SECONDS = 600


def require_client(program: str) -> None:
    if shutil.which(program) is None:
        raise Unavailable(f"{program} is not installed; {INSTALL[program]}", SANDBOX_MISSING)


def attempt(program: str, *words: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    require_client(program)
    try:
        return subprocess.run(
            [program, *words],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(
            f"{program} {words[0]} did not end in {_PATIENCE_SECONDS} s", SANDBOX_BROKEN
        ) from None


def call(program: str, *words: str) -> str:
    """The output of a command that must work."""
    done = attempt(program, *words)
    if done.returncode:
        raise failure(program, words[0], done.stderr)
    return done.stdout


def failure(program: str, verb: str, complaint: str) -> Unavailable:
    return Unavailable(
        f"{program} {verb} failed: {complaint.strip()[-2000:]}; run paribus doctor", SANDBOX_BROKEN
    )


def image_id(program: str, image: str) -> str | None:
    """None if the image is not on this machine."""
    done = attempt(program, "image", "inspect", "--format={{.Id}}", "--", image)
    if done.returncode == 0:
        return done.stdout.strip().removeprefix("sha256:")
    call(program, "version")  # tells a missing image from an engine that is down
    return None

"""Ends what belongs to one scratch folder, found by that folder's random name.

Each function returns whether the thing is gone.
"""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

#: In the environment of unsandboxed commands and of builders, so that they can be found.
MARKER_VARIABLE = "PARIBUS_SANDBOX"
_BUILDER_PATIENCE_SECONDS = 30


def end_container(program: str, name: str, keep: bool) -> bool:
    if keep:
        return _is_gone_after(program, "stop", "-t", "0", name)
    at_once = ["--time=0"] if program == "podman" else []
    return _is_gone_after(program, "rm", "--force", "--volumes", *at_once, name)


def remove_image(program: str, name: str) -> bool:
    return _is_gone_after(program, "rmi", name)


def _is_gone_after(*words: str) -> bool:
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            start_new_session=True,  # a second Ctrl-C must not cut this short
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    never_made = re.search(rb"no such (container|image)|image not known", done.stderr, re.I)
    return done.returncode == 0 or bool(never_made)


def kill_marked(name: str) -> bool:
    killed: set[int] = set()
    while found := _marked(name) - killed:
        _kill(found)
        killed |= found
    return True


def end_build(name: str) -> bool:
    """Kill the step that Podman is running, so that it fails the build and tidies up.

    A signal to Podman itself leaves the step running. A step is known by its /etc/hosts, which
    Podman mounts from the temporary folder that it was given.
    """
    mount = rb"(?m)^\d+ \d+ \S+ \S*/%s/files/buildah\d+/hosts\S* /etc/hosts " % name.encode()
    deadline = time.monotonic() + _BUILDER_PATIENCE_SECONDS
    while True:
        _kill(_processes_with("mountinfo", mount))
        if not _marked(name) or time.monotonic() > deadline:
            return True
        time.sleep(0.1)


def _marked(name: str) -> set[int]:
    return _processes_with("environ", rb"(^|\0)%s\0" % f"{MARKER_VARIABLE}={name}".encode())


def _processes_with(file: str, pattern: bytes) -> set[int]:
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if re.search(pattern, (process / file).read_bytes()):
                found.add(int(process.name))
    return found


def _kill(processes: set[int]) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process, signal.SIGKILL)

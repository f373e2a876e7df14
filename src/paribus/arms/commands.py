"""`cmd:` arms, so that any language can take part.

A command stays in its worker's process group, so a timeout that kills the worker kills it too.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

import msgspec

from paribus.arms.specs import command_line, command_words
from paribus.contract import ArmFault, Unavailable
from paribus.errors import InputError
from paribus.experiment import Arm
from paribus.inputs.settings import untyped_value

MAX_OUTPUT_BYTES = 256 * 1024 * 1024
_LIVENESS_POLL_SECONDS = 0.1


def describe_exit(status: int) -> str:
    """Word a process's return code."""
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"


class _Command:
    """Starts the command with the model and the settings in its environment."""

    def __init__(self, arm: Arm, model: str | None) -> None:
        self._line = command_line(arm) or ""
        self._folder = arm.folder
        settings = {key: untyped_value(value) for key, value in arm.settings.items()}
        self._environment = {
            **os.environ,
            "PARIBUS_SETTINGS": msgspec.json.encode(settings, enc_hook=str).decode(),
            "PARIBUS_MODEL": model or "",
            "PYTHONUNBUFFERED": "1",
        }
        self._check_program()

    def _check_program(self) -> None:
        program = next(iter(command_words(self._line)), "")
        if not program or any(c in program for c in "$`(){}<>|;&~*?\"'") or "PATH=" in self._line:
            return  # only the shell can tell what this runs
        if "/" in program:
            found = shutil.which(self._folder / program) is not None
        else:
            lookup = ["/bin/sh", "-c", 'command -v "$1"', "sh", program]
            found = subprocess.run(lookup, capture_output=True, check=False).returncode == 0
        if not found:
            raise InputError(f'"{program}" is not an executable program; check its path and mode')

    def _start(self, stderr: int | None = None, **variables: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", self._line],
            cwd=self._folder,
            env=self._environment | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
        )


class FilterCommand(_Command):
    """Runs once for each case, from standard input to standard output."""

    def __call__(self, data: bytes, **variables: str) -> bytes:
        process = self._start(subprocess.PIPE, **variables)
        output, errors = process.communicate(data)
        complaint = errors[-4000:].decode(errors="replace")
        sys.stderr.write(complaint)
        if process.returncode != 0:
            raise ArmFault(f"the command {describe_exit(process.returncode)}\n{complaint}", "died")
        return output


class JsonLinesCommand(_Command):
    """Stays running, and answers each JSON line with one. After any fault it starts afresh."""

    def __init__(self, arm: Arm, model: str | None) -> None:
        super().__init__(arm, model)
        self._process: subprocess.Popen[bytes] | None = self._start()
        self._has_answered = False

    def __call__(self, request: Any) -> Any:
        line = msgspec.json.encode(request) + b"\n"
        try:
            reply = self._parse(self._exchange(line))
        except ArmFault:
            self.close()
            raise
        if isinstance(reply, dict) and reply.keys() == {"unavailable"}:
            raise Unavailable(str(reply["unavailable"]))
        return reply

    def _exchange(self, line: bytes) -> bytes:
        # Unasked-for output, or an exit, after the last answer must not be blamed on this case.
        if self._process and self._has_answered and _wait_readable(self._process, 0):
            self.close()
        if self._process is None:
            self._process, self._has_answered = self._start(), False
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):  # the read below then tells how it ended
            unsent = memoryview(line)
            while unsent:
                unsent = unsent[os.write(process.stdin.fileno(), unsent) :]
        received = bytearray()
        while not (received.endswith(b"\n") and received.strip()):
            # A child of a dead command may still hold the pipe open, so its end is not enough.
            while not (readable := _wait_readable(process, _LIVENESS_POLL_SECONDS)):
                if process.poll() is not None:
                    break
            chunk = os.read(process.stdout.fileno(), 1 << 16) if readable else b""
            if not chunk and self._has_answered and not received and process.wait() == 0:
                self.close()  # it left in good order after its last answer, so it gets a new start
                return self._exchange(line)
            if not chunk:
                raise ArmFault(f"the command {describe_exit(process.wait())} unanswered", "died")
            received += chunk
            if len(received) > MAX_OUTPUT_BYTES:
                raise ArmFault(f"the command's line is over {MAX_OUTPUT_BYTES >> 20} MB long")
        self._has_answered = True
        return bytes(received)

    @staticmethod
    def _parse(line: bytes) -> Any:
        try:
            return msgspec.json.decode(line)
        except (ValueError, RecursionError):
            raise ArmFault(
                f"the command wrote {line[:200].decode(errors='replace')!r}, which is not one line "
                "of JSON; standard output is for answers, so print all else to standard error"
            ) from None

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        assert process.stdin is not None and process.stdout is not None
        process.stdin.close()
        process.stdout.close()
        try:
            process.wait(0.5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _wait_readable(process: subprocess.Popen[bytes], seconds: float) -> bool:
    assert process.stdout is not None
    return bool(select.select([process.stdout], [], [], seconds)[0])

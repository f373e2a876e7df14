"""What the back ends without an image share, and the one that confines nothing."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from paribus.contract import Unavailable
from paribus.sandbox import relay_setup
from paribus.sandbox.files import copy_over, host_path
from paribus.sandbox.interface import ENTER, MOUNT_MISSING, Call, Mount, Outcome, Sandbox, no_images
from paribus.sandbox.leftovers import MARKER_VARIABLE, kill_marked
from paribus.sandbox.processes import supervise
from paribus.sandbox.scratch import Lease
from paribus.sandbox.toolchains import SYSTEM_PATH, USUAL_PROGRAMS, find_toolchains


class HostSandbox(Sandbox):
    """Its writable places are host folders, which `_writable` lists."""

    _writable: list[Mount]

    def _open(self, cleanup: ExitStack) -> None:
        if self.spec.image:
            raise no_images(self.name)
        self._lease = Lease(self.spec.keep)
        cleanup.callback(self._lease.close)
        self._toolchains = find_toolchains([*self.spec.programs, *USUAL_PROGRAMS])
        self._workspace = (self.spec.workspace or self._folder("workspace")).resolve()
        self.kept = str(self._workspace) if self.spec.keep else None

    def _folder(self, name: str) -> Path:
        folder = self._lease.files / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _base_environment(self) -> dict[str, str]:
        path = os.pathsep.join([*self._toolchains.search_path, *SYSTEM_PATH])
        # conda-forge's Go would otherwise look for a compiler that only its activation names.
        return {"PATH": path, "HOME": self.home, "LANG": "C.UTF-8", "TZ": "UTC", "CC": "cc"}

    def _make_writable(self, inside: str) -> Path:
        raise Unavailable(
            f'the sandbox "{self.name}" cannot provide {inside}; choose another', MOUNT_MISSING
        )

    def copy_in(self, source: Path, target: str) -> None:
        inside = self._absolute(target)
        path = host_path(inside, self._writable) or self._make_writable(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        copy_over(source.resolve(), path)

    def copy_out(self, source: str, target: Path) -> None:
        path = host_path(self._absolute(source), self._writable)
        if path is None:
            raise FileNotFoundError(errno.ENOENT, "not in a writable part of the sandbox", source)
        target.parent.mkdir(parents=True, exist_ok=True)
        copy_over(path, target)


class Unconfined(HostSandbox):
    """Runs commands as they are, with a scratch home and a clean environment."""

    name = "none"

    @property
    def enforced(self) -> tuple[str, ...]:
        return ("seconds", "output_bytes")

    def _open(self, cleanup: ExitStack) -> None:
        super()._open(cleanup)
        for mount in self.spec.mounts:
            if Path(mount.inside) != mount.source.absolute():
                self._make_writable(mount.inside)
        self._lease.claim("processes")
        self.workdir, self.home = str(self._workspace), str(self._folder("home"))
        self._writable = [Mount(self._workspace), Mount(self._lease.files)]
        self._writable += [mount for mount in self.spec.mounts if mount.writable]
        if self.spec.socket:
            lease = Lease()  # of its own, since each command's leftovers are killed
            cleanup.callback(lease.close)
            lease.claim("processes")
            words = [sys.executable, "-IS", relay_setup.SCRIPT, "0", self.spec.socket.absolute()]
            marker = {**os.environ, MARKER_VARIABLE: lease.name}
            self.port = int(subprocess.check_output(list(map(str, words)), env=marker))

    def _base_environment(self) -> dict[str, str]:
        environment = super()._base_environment()
        environment["PATH"] += os.pathsep + os.environ.get("PATH", os.defpath)
        return environment | {"TMPDIR": str(self._folder("tmp")), MARKER_VARIABLE: self._lease.name}

    def _execute(self, call: Call) -> Outcome:
        # The group's leader kills it when this process lets go of the pipe, even by dying.
        with subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            process_group=0,
        ) as leader:
            try:
                return supervise(
                    ["/bin/sh", "-c", ENTER, "sh", call.cwd, *call.words],
                    call,
                    environment={**self._base_environment(), **call.environment},
                    process_group=leader.pid,
                )
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(leader.pid, signal.SIGKILL)
                kill_marked(self._lease.name)

"""Lends this process's own Python to a sandbox, so that the relay runs in any Linux image.

The interpreter is started through the host's loader, with the host's libraries, so the image needs
neither Python nor the same C library.
"""

import os
import shlex
import sys
import sysconfig
from functools import cache
from pathlib import Path

from paribus.sandbox.interface import Mount

PORT = 28417
SCRIPT = Path(__file__).with_name("relay.py")
_ROOT = "/run/paribus"
_SOCKET = f"{_ROOT}/socket"
_LIBRARIES = ("ld-", "libc.", "libc-", "libpython", "libm.", "libm-", "libz.", "libexpat")
_MORE_LIBRARIES = ("libpthread", "libdl", "libutil", "librt", "libcrypt.", "libgcc_s")


def relay_mounts(socket: Path) -> list[Mount]:
    return [*_runtime()[0], Mount(socket, _SOCKET)]


def start_relay_line() -> str:
    """A shell command that returns once the port answers."""
    return f"{_runtime()[1]} {PORT} {_SOCKET} </dev/null >/dev/null"


@cache
def _runtime() -> tuple[list[Mount], str]:
    library = Path(sysconfig.get_path("stdlib"))
    mounts = {
        f"{_ROOT}/relay.py": SCRIPT,
        f"{_ROOT}/python": Path(sys.executable).resolve(),
        f"{_ROOT}/{sys.platlibdir}/{library.name}": library,
    }
    loader = []
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    for path in sorted({Path(line[line.index("/") :]) for line in lines if "/" in line}):
        if path.name.startswith(_LIBRARIES + _MORE_LIBRARIES) and path.is_file():
            # A library is asked for by a shorter name than its file's, which a link gives it.
            stem = path.name.partition(".so")[0].partition("-2.")[0]
            for name in {path, *path.parent.glob(f"{stem}*.so.*")}:
                if name.resolve() == path:
                    mounts[f"{_ROOT}/libraries/{name.name}"] = path
            if path.name.startswith("ld-"):
                loader = [f"{_ROOT}/libraries/{path.name}", "--library-path", f"{_ROOT}/libraries"]
    words = ["env", "-i", f"PYTHONHOME={_ROOT}", "PYTHONUTF8=1", *loader, f"{_ROOT}/python"]
    line = shlex.join([*words, "-SBP", f"{_ROOT}/relay.py"])
    return [Mount(source, target) for target, source in mounts.items()], line

"""Gets the host's source archive from the user's own package index, and runs none of its code."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from http.client import HTTPException
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

from paribus.contract import Unavailable
from paribus.suites.repair import trees
from paribus.suites.repair.once import locked

VERSION = "26.0.0"
ARCHIVE = f"boltons-{VERSION}.tar.gz"
SHA256 = "5566d6cfd5a1e873d8e8476496287a9f92979964611ad9a9cecb6b0ef29b1edd"
HOST_MISSING = "host_missing"

_SECONDS = 240
_MOST_BYTES = 1 << 22
# pip asks an archive's build back end for its metadata, even to download it. This one answers
# in the place of the real one, from the metadata that the archive already holds.
_BACK_END = """
import os, shutil

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(os.path.join(folder, "boltons.dist-info"))
    shutil.copy("PKG-INFO", os.path.join(folder, "boltons.dist-info", "METADATA"))
    return "boltons.dist-info"
"""


class _Failed(Exception):
    pass


def is_the_archive(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == SHA256
    except OSError:
        return False


def cached_archive() -> Path:
    """Raises `Unavailable` if it is neither in the cache nor to be had."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "paribus"
    path = cache / ARCHIVE
    if is_the_archive(path):
        return path
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with locked(cache / "host.lock"), tempfile.TemporaryDirectory() as scratch:
            if not is_the_archive(path):
                trees.write_whole(path, _download(Path(scratch)))
    except (_Failed, OSError, HTTPException, subprocess.TimeoutExpired) as error:
        raise Unavailable(
            f"{ARCHIVE} could not be downloaded to {cache} ({error}); run again when your "
            "package index can be reached, or name a copy of that file, or a git clone of "
            "boltons, with --option host=PATH",
            HOST_MISSING,
        ) from None
    return path


def _download(scratch: Path) -> bytes:
    """The tool that installed paribus is the one whose index settings are known to work."""
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else None
    if not pip and (program := shutil.which("pip3") or shutil.which("pip")):
        pip = [program]
    uv = shutil.which("uv")
    if uv and (not pip or _installer() == "uv"):
        _with_uv(uv, scratch)
    elif pip:
        _with_pip(pip, scratch)
    else:
        raise _Failed("neither pip nor uv is installed")
    if not is_the_archive(scratch / ARCHIVE):
        raise _Failed("the index has a file of that name with another hash")
    return (scratch / ARCHIVE).read_bytes()


def _installer() -> str:
    try:
        return (distribution("paribus").read_text("INSTALLER") or "").strip()
    except PackageNotFoundError:
        return ""


def _with_pip(pip: list[str], scratch: Path) -> None:
    back_end = scratch / "modules" / "flit_core"
    back_end.mkdir(parents=True)
    (back_end / "__init__.py").touch()
    (back_end / "buildapi.py").write_text(_BACK_END)
    wanted = scratch / "wanted.txt"
    wanted.write_text(f"boltons=={VERSION} --hash=sha256:{SHA256}\n")
    flags = ["--quiet", "--no-input", "--no-deps", "--no-binary=:all:", "--no-build-isolation"]
    words = [*pip, "download", *flags, "--require-hashes", f"-r{wanted}", f"--dest={scratch}"]
    _run(words, PYTHONPATH=str(back_end.parent))


def _with_uv(uv: str, scratch: Path) -> None:
    """uv has no download command, but its lock file says where the index keeps the archive."""
    wanted = scratch / "wanted.txt"
    wanted.write_text(f"boltons=={VERSION}\n")
    flags = ["--quiet", "--no-deps", "--format=pylock.toml", f"--python={sys.executable}"]
    try:
        source = tomllib.loads(_run([uv, "pip", "compile", *flags, str(wanted)]))
        source = source["packages"][0]["sdist"]
        address = source.get("url") or Path(source["path"]).resolve().as_uri()
    except (LookupError, ValueError):
        raise _Failed("the index does not list it") from None
    with urlopen(address, timeout=_SECONDS) as response:
        (scratch / ARCHIVE).write_bytes(response.read(_MOST_BYTES))


def _run(words: list[str], **variables: str) -> str:
    done = subprocess.run(
        words,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_SECONDS,
    )
    if done.returncode:
        raise _Failed(f"{Path(words[0]).name} said: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout

"""Sandboxes for code that cannot be trusted, behind one interface.

with open_sandbox("bubblewrap", Spec(workspace=folder)) as sandbox:
    outcome = sandbox.run("bash test.sh", seconds=60)
"""

from paribus.sandbox.backends import UNSANDBOXED, check_backend, open_sandbox, sandbox_session
from paribus.sandbox.dockerfile import copied_paths
from paribus.sandbox.images import Images
from paribus.sandbox.interface import (
    BUILD_FAILED,
    IMAGE_MISSING,
    SANDBOX_BROKEN,
    SANDBOX_MISSING,
    BackendName,
    Limits,
    Mount,
    Outcome,
    Sandbox,
    Spec,
)
from paribus.sandbox.scratch import reap, scratch_folder

__all__ = [
    "BUILD_FAILED",
    "IMAGE_MISSING",
    "SANDBOX_BROKEN",
    "SANDBOX_MISSING",
    "UNSANDBOXED",
    "BackendName",
    "Images",
    "Limits",
    "Mount",
    "Outcome",
    "Sandbox",
    "Spec",
    "check_backend",
    "copied_paths",
    "open_sandbox",
    "reap",
    "sandbox_session",
    "scratch_folder",
]

import tempfile
from contextlib import ExitStack

import pytest

from paribus.sandbox import Spec, open_sandbox
from sandbox_support import TEST_IMAGE, docker_through_podman, require_bubblewrap, require_podman


@pytest.fixture(autouse=True)
def own_temporary_folder(monkeypatch, tmp_path_factory):
    """So that a test sees, and reaps, only its own scratch folders."""
    tmp_path_factory.getbasetemp()  # settle that first, or it would land in here
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/no-daemon")
        yield folder


@pytest.fixture(scope="session")
def docker_service():
    with docker_through_podman() as variables:
        yield variables


@pytest.fixture
def backend(request, monkeypatch):
    """Parametrise this indirectly with a back end's name."""
    name = getattr(request, "param", "bubblewrap")
    if name == "bubblewrap":
        require_bubblewrap()
    elif name == "podman":
        require_podman()
    elif name == "docker":
        # The service outlives this test, so it must not inherit the test's temporary folder.
        with monkeypatch.context() as patch:
            patch.delenv("TMPDIR")
            patch.setattr(tempfile, "tempdir", None)
            variables = request.getfixturevalue("docker_service")
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
    return name


@pytest.fixture
def start(backend):
    """Opens sandboxes that are closed after the test."""
    defaults = {"image": TEST_IMAGE} if backend in ("podman", "docker") else {}
    with ExitStack() as stack:
        yield lambda **spec: stack.enter_context(open_sandbox(backend, Spec(**defaults | spec)))

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from paribus.suites.cache.build.download import pins

PINS = pins()


@pytest.fixture
def mirror(public_data, monkeypatch):
    """Serves the real files on loopback, those that are cut with more lines after them."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            content = server.files.get(self.path.removeprefix("/"))
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.files = {
            pin.address: (public_data / "pairs" / pin.file).read_bytes()
            + (b"one more line\n" if pin.lines else b"")
            for pin in PINS
        }
        url = f"http://127.0.0.1:{server.server_port}"
        server.command = f"data download cache --out sources --mirror {url}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_every_address_names_a_commit():
    assert len(PINS) == 21
    assert all(re.fullmatch(r"[\w.-]+/[\w.-]+/[0-9a-f]{40}/\S+", pin.address) for pin in PINS)


def test_a_download_goes_on_after_a_failure_and_gives_what_the_build_reads(
    project, mirror, public_data
):
    held_back = mirror.files.pop(PINS[3].address)
    assert "404" in project.refusal(mirror.command)
    mirror.files[PINS[3].address] = held_back
    project.paribus(mirror.command)
    assert len(mirror.asked) == len(PINS) + 1
    for pin in PINS:
        saved = project.folder / "sources" / pin.file
        assert saved.read_bytes() == (public_data / "pairs" / pin.file).read_bytes()
    assert "2,980 pairs" in project.paribus("data build cache --sources sources --out out").stderr


@pytest.mark.parametrize(
    "spoil", [lambda old: old[:-1], lambda old: old + b"\n", lambda old: old.swapcase()]
)
def test_a_changed_file_is_not_saved(project, mirror, spoil):
    mirror.files[PINS[0].address] = spoil(mirror.files[PINS[0].address])
    assert "does not have the pinned checksum" in project.refusal(mirror.command)
    assert list(project.folder.iterdir()) == []


def test_a_users_own_file_is_not_overwritten(project, mirror):
    project.write(f"sources/{PINS[2].file}", "mine")
    assert "is not the pinned file" in project.refusal(mirror.command)
    assert (project.lines(f"sources/{PINS[2].file}"), mirror.asked) == (["mine"], [])


def test_a_mirror_must_be_a_web_address(project):
    assert "must start with" in project.refusal("data download cache --out x --mirror folder")

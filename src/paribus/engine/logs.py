"""Keeps what arms print, without their secrets."""

from contextlib import suppress
from pathlib import Path

from paribus.redaction import Redactor

MAX_LOG_BYTES = 50 * 1024 * 1024
_BUFFER_BYTES = 1 << 16
_TAIL_BYTES = 4000


class WorkerLog:
    """One worker's output, on its way to the log file that all workers of an arm share."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        self._path, self._redactor = path, redactor
        self._unwritten = bytearray()
        self._tail = b""

    def write(self, chunk: bytes) -> None:
        if chunk:
            self._unwritten += chunk
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
            if len(self._unwritten) > _BUFFER_BYTES:
                self.flush_lines()

    def tail(self) -> str:
        """The last output, without our own frames in a stack dump."""
        lines = self._tail.decode(errors="replace").splitlines()
        if len(self._tail) == _TAIL_BYTES:
            del lines[0]  # half a secret would not be recognised
        ours = (f'  File "{Path(__file__).parent}', '  File "<frozen runpy>', "Extension modules")
        return "\n".join(line for line in lines if not line.startswith(ours)).strip()

    def flush_lines(self) -> None:
        """Write whole lines only, so that a secret is not cut in two."""
        end = self._unwritten.rfind(b"\n") + 1
        if not end and len(self._unwritten) > _BUFFER_BYTES:
            end = self._unwritten.rfind(b" ") + 1 or len(self._unwritten)
        self._append(end)

    def flush(self) -> None:
        self._append(len(self._unwritten))

    def _append(self, end: int) -> None:
        if not end:
            return
        text = self._unwritten[:end].decode(errors="replace")
        del self._unwritten[:end]
        with suppress(OSError):  # a full disk is the store's to report
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                if file.tell() < MAX_LOG_BYTES:
                    file.write(self._redactor.text(text).encode())
                    if file.tell() >= MAX_LOG_BYTES:
                        file.write(b"\n[the log is full; later output is not kept]\n")

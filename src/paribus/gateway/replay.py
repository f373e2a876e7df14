"""Answers calls from an earlier run's transcripts."""

from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

from paribus.errors import InputError
from paribus.gateway.transcripts import Exchange, read_header, read_transcript, transcript_files


def _place(call: Exchange) -> tuple[object, ...]:
    """Neither a hash nor order will do: bodies differ between runs, and side calls race."""
    return call.wire, call.path, call.stream, call.position, bool(call.request.get("tools"))


class Recording:
    """One trial's answers. Those at one place in the conversation are given out in order."""

    def __init__(self, path: Path) -> None:
        self._answers: defaultdict[tuple[object, ...], deque[Exchange]] = defaultdict(deque)
        for call in read_transcript(path).calls:
            if call.status is not None:
                self._answers[_place(call)].append(call)

    def take(self, call: Exchange) -> Exchange | None:
        answers = self._answers.get(_place(call))
        return answers.popleft() if answers else None


class Recordings:
    """Finds the latest attempt at each of a run's trials."""

    def __init__(self, run_folder: Path) -> None:
        self._run_folder = run_folder
        self._latest: dict[str, tuple[float, str]] = {}
        for path in transcript_files(run_folder):
            with suppress(InputError):  # its trial is then reported as having no transcript
                header = read_header(path)
                found = (header.started, str(path))
                self._latest[header.name] = max(found, self._latest.get(header.name, found))

    def find(self, name: str) -> Recording:
        if name not in self._latest:
            raise InputError(f"{self._run_folder} holds no readable transcript of the trial {name}")
        return Recording(Path(self._latest[name][1]))

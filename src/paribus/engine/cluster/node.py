"""What runs on a Dask worker: the same local executor, with the same killable processes."""

import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec

from paribus.contract import Grade, Notice
from paribus.engine.cluster.luggage import relocated, unpack
from paribus.engine.cluster.manifest import Manifest, unpacked
from paribus.engine.cluster.returned_logs import take_logs
from paribus.engine.executor import LocalExecutor
from paribus.engine.plan import Block
from paribus.redaction import Redactor

# Arms stay built between tasks. A coordinator that was killed never says that it is done.
_IDLE_SECONDS = 60.0


@dataclass(frozen=True)
class Shipment:
    """Blocks to run side by side, with their cases' files."""

    blocks: list[Block]
    paths: list[str]
    archive: bytes
    spent_usd: float


class Delivery(msgspec.Struct):
    """`rows` are the arguments of the executor's `Record`."""

    rows: list[tuple[int, int, Grade, dict[str, Any] | None]]
    logs: dict[str, bytes]
    notices: list[Notice]
    seconds: float


class _Slot:
    """One Dask thread's arms, with a scratch folder that stands in for the run's."""

    def __init__(
        self, manifest: Manifest, lanes: int, parent: str, stop: Callable[[], bool]
    ) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="paribus-", dir=parent))
        self._files, self._run = self._folder / "files", self._folder / "run"
        self._run.mkdir()
        self._rows: list[Any] = []
        self._executor: LocalExecutor | None = None
        self.expiry: threading.Timer | None = None
        try:
            work = unpacked(manifest, self._files)
            self._suite = work.suite
            # The keys of this machine are not known to the coordinator, so they are hidden here.
            secrets = ((arm.spec, arm.settings) for arm in work.arms.values())
            self._redactor = Redactor(os.environ, *secrets)
            self._executor = LocalExecutor(work, self._run, lanes, self._redactor, self._record)
            self._executor.start(stop)
        except BaseException:
            self.close(gracefully=False)
            raise

    def _record(self, series: int, case: int, grade: Grade, failed: dict[str, Any] | None) -> None:
        plain = self._redactor.value(msgspec.json.decode(msgspec.json.encode(grade)))
        self._rows.append((series, case, plain, failed))

    def run(self, shipment: Shipment, stop: Callable[[], bool]) -> bytes:
        executor, started = self._executor, monotonic()
        assert executor is not None
        unpack(shipment.archive, self._files)
        self._suite.learn_spend(executor.shared, shipment.spent_usd)
        executor.blocks = (
            (series, [(at, self._localised(case, shipment.paths)) for at, case in cases])
            for series, cases in shipment.blocks
        )
        while executor.step():
            if stop():
                raise InterruptedError("the run was stopped")
        executor.flush_logs()
        rows, self._rows = self._rows, []
        logs, notices = take_logs(self._run), list(executor.notices())
        return msgspec.msgpack.encode(Delivery(rows, logs, notices, monotonic() - started))

    def _localised(self, case: bytes | bytearray, paths: list[str]) -> bytes | bytearray:
        if not paths:
            return case
        return msgspec.json.encode(relocated(msgspec.json.decode(case), paths, self._files))

    def close(self, gracefully: bool) -> None:
        try:
            if self._executor is not None:
                self._executor.close(gracefully)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


_idle: dict[str, list[_Slot]] = defaultdict(list)
_idle_lock = threading.Lock()


def run_shipment(manifest: Manifest, shipment: Shipment, lanes: int) -> bytes:
    """The Dask task. Gives an encoded `Delivery`."""
    from distributed import get_worker
    from distributed.worker import thread_state

    worker, key = get_worker(), thread_state.key

    def is_unwanted() -> bool:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled"

    with _idle_lock:
        slot = _idle[manifest.run_id].pop() if _idle[manifest.run_id] else None
    if slot is None:
        slot = _Slot(manifest, lanes, worker.local_directory, is_unwanted)
    elif slot.expiry:
        slot.expiry.cancel()
    try:
        delivery = slot.run(shipment, is_unwanted)
    except BaseException:
        slot.close(gracefully=False)
        raise
    slot.expiry = threading.Timer(_IDLE_SECONDS, _close_if_idle, (manifest.run_id, slot))
    slot.expiry.daemon = True
    slot.expiry.start()
    with _idle_lock:
        _idle[manifest.run_id].append(slot)
    return delivery


def _close_if_idle(run_id: str, slot: _Slot) -> None:
    with suppress(ValueError):  # a task has taken it
        with _idle_lock:
            _idle[run_id].remove(slot)
        slot.close(gracefully=True)


def close_run(run_id: str) -> None:
    for slot in list(_idle[run_id]):
        if slot.expiry:
            slot.expiry.cancel()
        _close_if_idle(run_id, slot)

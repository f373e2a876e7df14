"""Sends a plan's blocks to a Dask cluster, and records what comes back, once."""

import math
import queue
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import msgspec

from paribus.contract import COST_CAP, SPEND_MEASURES, Notice, Status
from paribus.engine.cluster.luggage import pack
from paribus.engine.cluster.manifest import packed
from paribus.engine.cluster.node import Delivery, Shipment, close_run, run_shipment
from paribus.engine.cluster.returned_logs import put_logs
from paribus.engine.executor import Record
from paribus.engine.plan import Block, Plan
from paribus.errors import InputError, ParibusError, RunStopped, missing_extra
from paribus.store.cases import decode_case
from paribus.store.reader import open_run_if_any

_CONNECT_SECONDS = 10
_TICK_SECONDS = 0.05
_CENSUS_SECONDS = 2.0
# A Dask task costs milliseconds, so quick trials travel in batches of about this long.
_TASK_SECONDS = 0.2
_MAX_BLOCKS_PER_LANE = 16
_RESUME = "What was stored is intact; run the same command to resume"


class ClusterExecutor:
    """A task is resubmitted by Dask when its worker dies, and read here only when it ends."""

    def __init__(
        self, plan: Plan, run_folder: Path, record: Record, tell: Callable[[Notice], None]
    ) -> None:
        self._plan, self._run_folder, self._record, self._tell = plan, run_folder, record, tell
        self._manifest = packed(plan.workload(), uuid.uuid4().hex)
        self._client: Any = None
        self._pending: set[Any] = set()
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._notices: dict[Notice, None] = {}
        self._blocks: Iterator[Block] = iter(())
        self._lanes, self._threads, self._counted_at = 1, 0, 0.0
        self._blocks_per_lane = 1
        self._is_capped = False
        self._seen_to_run: set[tuple[str, str | None]] = set()
        with open_run_if_any(run_folder) as run:
            self._spent_usd = run.spent_usd() if run else 0.0

    def start(self, should_stop: Callable[[], bool]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise missing_extra("--scheduler", "dask") from None
        address = self._plan.experiment.scheduler
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"there is no Dask scheduler at {address} ({error}); start one with "
                "`dask scheduler`, and give its address, as in tcp://127.0.0.1:8786"
            ) from None
        if not self._count_threads():
            self._tell(Notice("no_workers", f"waiting for a worker to join {address}"))
        while not (should_stop() or self._count_threads()):
            sleep(_TICK_SECONDS)
        jobs = self._plan.experiment.jobs or max(1, self._threads)
        self._lanes = math.ceil(jobs / max(1, self._threads))
        self._blocks = self._split_if_costly(self._plan.blocks(jobs))
        # As a task's result, the manifest reaches each worker once and outlives any of them.
        self._manifest_future = self._client.submit(_same, self._manifest, pure=False)
        self._submit([])  # builds the arms, so that one that cannot be built stops the run now
        while self._pending and not should_stop():
            self._collect()

    def step(self) -> bool:
        jobs = self._plan.experiment.jobs
        room = max(1, jobs // self._lanes if jobs else self._count_threads())
        while len(self._pending) < room and (blocks := self._next_batch()):
            self._submit(blocks)
        if not self._pending:
            return False
        self._collect()
        return True

    def notices(self) -> Iterable[Notice]:
        return self._notices

    def close(self, gracefully: bool) -> None:
        if self._client is None:
            return
        with suppress(Exception):  # idle workers also close by themselves, after a while
            if self._client.status == "running":
                self._client.cancel(list(self._pending))
                self._client.run(close_run, self._manifest.run_id)
        self._client.close()

    def _count_threads(self) -> int:
        if monotonic() - self._counted_at > _CENSUS_SECONDS or not self._threads:
            with suppress(Exception):  # a lost scheduler is reported by the next task
                self._threads = sum(self._client.nthreads().values())
            self._counted_at = monotonic()
        return self._threads

    def _may_cost(self, position: int) -> bool:
        series = self._plan.series[position]
        is_untried = (series.arm, series.model) not in self._seen_to_run
        return not self._is_capped and (self._spent_usd > 0 or is_untried)

    def _split_if_costly(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Trials that may cost money travel singly, so that each starts from the latest spend."""
        for series, cases in blocks:
            while len(cases) > 1 and self._may_cost(series):
                yield series, [cases.pop(0)]
            yield series, cases

    def _next_batch(self) -> list[Block]:
        batch = []
        for block in self._blocks:
            batch.append(block)
            per_lane = 1 if self._may_cost(block[0]) else self._blocks_per_lane
            if len(batch) >= self._lanes * per_lane:
                break
        return batch

    def _submit(self, blocks: list[Block]) -> None:
        cases = (decode_case(case) for _, own in blocks for _, case in own)
        paths = list(dict.fromkeys(p for case in cases for p in self._plan.suite.case_files(case)))
        shipment = Shipment(blocks, list(map(str, paths)), pack(paths), self._spent_usd)
        arguments = (self._manifest_future, _Opaque(shipment), self._lanes)
        try:
            future = self._client.submit(_run, *arguments, pure=False)
        except Exception as error:
            raise RunStopped(f"the Dask scheduler was lost ({error}). {_RESUME}") from None
        self._pending.add(future)
        future.add_done_callback(self._ended.put)

    def _collect(self) -> None:
        try:
            future = self._ended.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            if self._client.status != "running":
                raise RunStopped(f"the Dask scheduler was lost. {_RESUME}") from None
            return
        try:
            encoded = future.result(timeout=_CENSUS_SECONDS)
        except ParibusError:
            raise
        except TimeoutError:  # its worker died with the result, and it is being run again
            self._ended.put(future)
            return
        except Exception as error:
            raise RunStopped(
                f"a task failed on the cluster ({type(error).__name__}: {error}). Each worker "
                f"needs this version of paribus, with the suite's extras. {_RESUME}"
            ) from None
        self._pending.remove(future)
        self._deliver(msgspec.msgpack.decode(encoded, type=Delivery))

    def _deliver(self, delivery: Delivery) -> None:
        try:
            renamed = put_logs(delivery.logs, self._run_folder)
        except OSError as error:
            raise RunStopped(
                f"cannot write {error.filename}: {error.strerror}. {_RESUME}"
            ) from None
        self._notices |= dict.fromkeys(delivery.notices)
        for series, case, grade, if_failed in delivery.rows:
            if renamed:
                witnesses = tuple(_renamed(one, renamed) for one in grade.witnesses)
                grade = msgspec.structs.replace(grade, witnesses=witnesses)
            self._spent_usd += sum(grade.measures.get(name) or 0 for name in SPEND_MEASURES)
            self._is_capped |= grade.reason == COST_CAP
            if grade.status in (Status.SCORED, Status.CRASH):
                ran = self._plan.series[series]
                self._seen_to_run.add((ran.arm, ran.model))
            self._record(series, case, grade, if_failed)
        if delivery.seconds > 2 * _TASK_SECONDS:
            self._blocks_per_lane = 1
        elif delivery.seconds < _TASK_SECONDS / 2:
            self._blocks_per_lane = min(2 * self._blocks_per_lane, _MAX_BLOCKS_PER_LANE)


def _renamed(witness: str, names: dict[str, str]) -> str:
    old = next((old for old in names if f"{witness}/".startswith(old)), None)
    return witness if old is None else witness.replace(old[:-1], names[old][:-1], 1)


class _Opaque:
    """Keeps Dask from searching a shipment's lists for futures."""

    def __init__(self, shipment: Shipment) -> None:
        self.shipment = shipment


def _same(value: Any) -> Any:
    return value


def _run(manifest: Any, wrapped: _Opaque, lanes: int) -> bytes:
    return run_shipment(manifest, wrapped.shipment, lanes)

"""A worker process, started as `python -m paribus.engine.worker TASKS_FD MESSAGES_FD`."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
from collections import deque
from typing import NoReturn

import msgspec

from paribus.engine.failures import users_traceback
from paribus.engine.protocol import Greeting, Kind, Message, Setup, Task, frame, take_frames
from paribus.engine.trials import ArmHost, GraderHost
from paribus.errors import ParibusError


class Channel:
    """The worker's ends of its two pipes."""

    def __init__(self, tasks_fd: int, messages_fd: int) -> None:
        self.tasks_fd, self._messages_fd = tasks_fd, messages_fd
        self._buffer = bytearray()
        self.frames: deque[bytearray] = deque()
        self._is_forked = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))
        os.set_inheritable(tasks_fd, False)
        os.set_inheritable(messages_fd, False)

    def read(self) -> bool:
        """Wait for more bytes; False once the coordinator has no more to send."""
        chunk = os.read(self.tasks_fd, 1 << 20)
        self._buffer += chunk
        self.frames += take_frames(self._buffer)
        return bool(chunk)

    def receive(self) -> bytearray | None:
        while not self.frames:
            if not self.read():
                return None
        return self.frames.popleft()

    def send(self, data: bytes) -> None:
        if self._is_forked:  # an arm forked, and its child came back here
            os._exit(0)
        while data:
            data = data[os.write(self._messages_fd, data) :]


def _leave_tracebacks() -> None:
    """Have a segfault, an `os._exit` and the coordinator's timeout signal say where they hit."""
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)
    real_exit, pid = os._exit, os.getpid()

    def exit_with_traceback(status: int) -> NoReturn:
        try:
            if os.getpid() == pid:
                faulthandler.dump_traceback(2, all_threads=False)
        finally:
            real_exit(status)

    os._exit = exit_with_traceback


def _open_host(greeting: Greeting) -> ArmHost | GraderHost:
    sys.path[:] = greeting.import_path
    setup: Setup = pickle.loads(greeting.pickled_setup)
    os.chdir(setup.working_folder)
    return GraderHost(setup) if setup.arm is None else ArmHost(setup)


def main() -> None:
    gc.freeze()  # paribus's own objects stay to the end, so collections can pass them over
    channel = Channel(int(sys.argv[1]), int(sys.argv[2]))
    del sys.argv[1:]  # an arm's module may parse them
    _leave_tracebacks()
    greeting = channel.receive()
    if greeting is None:
        return
    try:
        host = _open_host(msgspec.msgpack.decode(greeting, type=Greeting))
    except BaseException as error:
        why = str(error) if isinstance(error, ParibusError) else f"\n{users_traceback(error)}"
        channel.send(frame(Message(Kind.REFUSED, 0, why.encode(errors="replace").decode())))
        return
    channel.send(frame(Message(Kind.READY, 0, host.is_async)))
    if isinstance(host, ArmHost) and host.is_async:
        from paribus.engine.async_lanes import serve_lanes

        serve_lanes(host, channel)
        return
    decode = msgspec.msgpack.Decoder(Task).decode
    while (received := channel.receive()) is not None:
        task = decode(received)
        for unit_id, payload in task.items:
            channel.send(host.run(task, unit_id, payload))
    host.close()


if __name__ == "__main__":
    main()

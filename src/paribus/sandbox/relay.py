"""Runs inside a sandbox: `relay.py PORT SOCKET` answers on a loopback port for a Unix socket.

It prints the port and returns once it listens, leaving a child to serve. It may import only the
standard library.
"""

import errno
import os
import socket
import sys
import threading
from contextlib import suppress


def _pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _serve(client: socket.socket, path: str) -> None:
    with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.connect(path)
        replies = threading.Thread(target=_pump, args=(server, client))
        replies.start()
        _pump(client, server)
        replies.join()


def main(port: int, path: str) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=128)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:  # an earlier command's relay still serves
            return
        raise
    print(listener.getsockname()[1], flush=True)
    if os.fork():
        return
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    # A socket's address is short, and its folder's name may not be.
    folder, name = os.path.split(path)
    os.chdir(folder)
    threading.stack_size(1 << 18)
    while True:
        with suppress(OSError, RuntimeError):
            threading.Thread(target=_serve, args=(listener.accept()[0], name)).start()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])

"""The embedding model, and a Redis to test RedisVL with."""

import os
import socketserver
import threading
from pathlib import Path

import numpy as np
import pytest

from paribus.encoder import DEFAULT_MODEL


@pytest.fixture(scope="session")
def model_folder():
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(DEFAULT_MODEL, "onnx/model.onnx")
    if not isinstance(weights, str):
        pytest.skip(f"{DEFAULT_MODEL} is not downloaded; see .ci/setup/40-caches.sh")
    return Path(weights).parent.parent


class ScriptedRedis(socketserver.ThreadingTCPServer):
    """The few commands that RedisVL sends. Debian and conda-forge have no vector search."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"redis://127.0.0.1:{self.server_address[1]}?protocol=2"
        self.indexes, self.hashes = set(), {}
        self.has_search = self.is_up = True

    def answer(self, name, *words):
        if name.startswith(b"FT.") and not self.has_search:
            return ValueError(f"ERR unknown command '{name.decode()}'")
        match name:
            case b"FT._LIST":
                return list(self.indexes)
            case b"FT.INFO" if words[0] not in self.indexes:
                return ValueError("Unknown index name")
            case b"FT.CREATE":
                self.indexes.add(words[0])
            case b"FT.DROPINDEX":
                self.indexes.remove(words[0])
            case b"FT.SEARCH":
                return self._nearest(words[0], np.frombuffer(words[-1], np.float32))
            case b"HSET":
                self.hashes[words[0]] = dict(zip(words[1::2], words[2::2], strict=True))
                return 1
            case b"DEL" | b"UNLINK":
                return sum(self.hashes.pop(key, None) is not None for key in words)
            case b"EXPIRE":
                return 1
            case b"DBSIZE":
                return len(self.hashes)
        return b"OK"

    def _nearest(self, index, vector):
        distance, key = min(
            (1 - float(np.frombuffer(fields[b"prompt_vector"], np.float32) @ vector), key)
            for key, fields in self.hashes.items()
            if key.startswith(index)
        )
        fields = self.hashes[key] | {b"vector_distance": str(max(distance, 0)).encode()}
        del fields[b"prompt_vector"]
        return [1, key, [word for field in fields.items() for word in field]]


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        while (count := self.rfile.readline()) and self.server.is_up:
            words = [self._word() for _ in range(int(count[1:]))]
            self.wfile.write(_encoded(self.server.answer(*words)))

    def _word(self):
        return self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2]


def _encoded(value):
    if isinstance(value, list):
        return b"*%d\r\n" % len(value) + b"".join(map(_encoded, value))
    if isinstance(value, bytes):
        return b"$%d\r\n%s\r\n" % (len(value), value)
    return f"{':' if isinstance(value, int) else '-'}{value}\r\n".encode()


@pytest.fixture
def scripted_redis():
    with ScriptedRedis() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def redis_url(scripted_redis):
    """An empty, real server with vector search if one is named."""
    return os.environ.get("PARIBUS_TEST_REDIS_URL") or scripted_redis.url

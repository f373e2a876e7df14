import os
import subprocess
import sys

PROGRAM = """
import functools, re, threading
from paribus.arms.fingerprint import digest_object
WORDS = {"alpha", "beta", "gamma", "delta"}
LIMIT = 0.5
lock = threading.Lock()
def helper(text):
    return helper(text[1:]) if text in {"a", "b", "c"} else re.sub("x", "", text)
class Cache:
    size = 3
    def __init__(self):
        self.me, self.scale = self, 2
    @property
    def bound(self):
        return LIMIT * self.scale
def make(offset):
    cache = Cache()
    @functools.lru_cache
    def inner(pair, bias=1):
        with lock:
            return helper(pair) in WORDS and cache.bound > offset
    return lambda pair: inner(pair)
print(digest_object(make(10)))
"""
EDITS = [
    ("0.5", "0.6"),
    ("delta", "omega"),
    ('"x"', '"y"'),
    ("size = 3", "size = 4"),
    ("self, 2", "self, 5"),
    ("bias=1", "bias=2"),
    ("> offset", "< offset"),
    ("make(10)", "make(11)"),
]


def digest(program, hash_seed="1"):
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    return subprocess.check_output([sys.executable, "-c", program], env=environment)


def test_a_callable_has_the_same_digest_in_another_interpreter_and_on_other_lines():
    assert digest(PROGRAM) == digest("\n\n" + PROGRAM, hash_seed="2")


def test_any_change_to_what_a_callable_uses_changes_its_digest():
    digests = {digest(PROGRAM.replace(old, new)) for old, new in EDITS} | {digest(PROGRAM)}
    assert len(digests) == len(EDITS) + 1

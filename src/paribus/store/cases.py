"""Cases in their stored form, each with the digest that goes into a trial's key."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

import msgspec

from paribus.contract import Case

_DIGEST_BYTES = 16
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode
decode_case = msgspec.json.Decoder(Case).decode


class CaseSet:
    """The cases of one experiment, in order. They stay encoded, which takes far less memory."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.ids: list[str] = []
        self._encoded: list[bytes] = []
        self._digests = bytearray()
        for case in cases:
            keyed = case
            if case.content_hash is not None:
                keyed = msgspec.structs.replace(case, input=None, truth=None)
            self.ids.append(case.id)
            self._encoded.append(_encode(case))
            self._digests += blake2b(_encode_sorted(keyed), digest_size=_DIGEST_BYTES).digest()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: int) -> Case:
        return decode_case(self._encoded[position])

    def encoded(self, position: int) -> bytes:
        return self._encoded[position]

    def digests(self) -> Iterator[bytes]:
        joined = bytes(self._digests)
        return (joined[at : at + _DIGEST_BYTES] for at in range(0, len(joined), _DIGEST_BYTES))

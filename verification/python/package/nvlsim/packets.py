"""Packets as plain values, and what else a `Decoder` finds in a stream of flits."""

from dataclasses import KW_ONLY, dataclass
from typing import SupportsIndex, TypeAlias


@dataclass(frozen=True)
class Transaction:
    """What a packet says, with nothing of the wire format. It is checked when it is used."""

    command: str
    """Such as "read", "write", "read_response" or "atomic"."""
    _: KW_ONLY
    source: int = 0
    destination: int = 0
    """An endpoint, or a multicast group."""
    vc: int = 0
    tag: int = 0
    address: int = 0
    length: int = 0
    """The bytes carried or asked for, or the stores acknowledged. If 0, the length of `data`."""
    enables: int | None = None
    """In a store that skips some of its bytes, bit n enables the one at `address + n`."""
    element: str | None = None
    """The format of a reduction's or an atomic's elements, such as "bfloat16"."""
    operation: str | None = None
    """What combines them, such as "sum" or "compare_and_swap"."""
    data: bytes = b""
    """Lowest address first. No data stands for zeros."""

    def __post_init__(self) -> None:
        if self.length == 0:
            object.__setattr__(self, "length", memoryview(self.data).nbytes)


@dataclass(frozen=True)
class Status:
    """A header passed its CRC, and says this of the reverse direction."""

    ack: int
    """The next sequence number that is expected."""
    vc: int
    credits: int
    """The credits ever returned on `vc`."""


@dataclass(frozen=True)
class Idle:
    """A slot had no packet."""


@dataclass(frozen=True)
class ReplayRequest:
    """The receiver in the reverse direction has lost framing."""


@dataclass(frozen=True)
class ReplayStart:
    """The next packet has this number."""

    sequence: int


@dataclass(frozen=True)
class BadCrc:
    """A CRC failed, and framing is lost until a replay starts."""

    expected: int
    """What the bits that it covers give."""
    actual: int
    """What the field held."""


@dataclass(frozen=True)
class Malformed:
    """A field passed its CRC with a value that no sender produces, and framing is lost."""

    field: str
    value: int


Reading: TypeAlias = Status | Transaction | Idle | ReplayRequest | ReplayStart | BadCrc | Malformed


@dataclass(frozen=True)
class Field:
    """Where a field lies in the RTL's vector."""

    low: int
    width: int

    def of(self, flit: SupportsIndex) -> int:
        """Its value in `flit`."""
        return int(flit) >> self.low & (1 << self.width) - 1

"""Protocols, CRCs, and packets as flits."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from cocotb.types import LogicArray

from nvlsim import (
    BadCrc,
    Crc,
    Decoder,
    Encoder,
    Idle,
    InputError,
    Protocol,
    Reading,
    ReplayRequest,
    ReplayStart,
    Status,
    Transaction,
)

WRITE = Transaction("write", source=1, destination=2, tag=3, address=0x1000, data=bytes(range(32)))


def decode(protocol: Protocol, flits: list[Any]) -> list[Reading]:
    decoder = Decoder(protocol)
    return [reading for flit in flits for reading in decoder.push(flit)]


def test_crcs_have_their_check_values(root: Path) -> None:
    assert Protocol().crc.checksum(b"123456789") == 0x17C7BC0
    ones = 0xFFFFFFFF
    crc32 = Crc(32, 0x04C11DB7, initial=ones, reflect_in=True, reflect_out=True, final_xor=ones)
    assert crc32.checksum(bytearray(b"nvlsim")) == zlib.crc32(b"nvlsim")
    from_file = Protocol.from_text((root / "examples/protocols/crc32.toml").read_text()).crc
    assert repr(from_file) == repr(crc32) == repr(eval(repr(crc32)))
    with pytest.raises(InputError, match="leading term"):
        Crc(8, 0x107)


def test_the_example_of_the_protocol_document() -> None:
    encoder = Encoder()
    encoder.set_status(ack=5, vc=1, credits=300)
    encoder.idle()
    write = replace(WRITE, address=0x1004, length=4, data=bytes.fromhex("deadbeef"))
    flits = encoder.packet(write)
    assert flits[:2] == [0x50008010060000020125802841B75EE1, 0x0F << 120]

    protocol, [idle] = Protocol(), encoder.idle()
    assert protocol.flits(write) == len(flits) == 3
    assert protocol.fields["header.tag"].of(flits[0]) == 3
    assert protocol.fields["header.crc"].of(idle) == protocol.header_crc(idle, flits[1:])
    with pytest.raises(TypeError, match="`payload` is of type bytes; give a list of flits"):
        protocol.header_crc(idle, bytes(16))


def test_what_is_encoded_is_decoded(protocol: Protocol) -> None:
    sent = [
        WRITE,
        replace(WRITE, length=3, enables=0b101, data=b"\x01\x00\x03"),
        Transaction("read", vc=1, address=0x40, length=64),
        Transaction("reduce", element="int32", operation="max", data=bytes(range(16))),
    ]
    encoder = Encoder(protocol)
    encoder.set_status(ack=7, credits=9)
    encoder.set_status(vc=1)
    flits = [flit for transaction in sent for flit in encoder.packet(transaction)]
    flits += encoder.idle() + encoder.replay_request() + encoder.replay_start(200)

    readings = decode(protocol, flits)
    assert readings[0] == Status(ack=7, vc=1, credits=9)
    items = [reading for reading in readings if not isinstance(reading, Status)]
    assert items == [*sent, Idle(), ReplayRequest(), ReplayStart(200)]
    assert decode(protocol, [flit.to_bytes(16, "big") for flit in flits]) == readings
    assert decode(protocol, [LogicArray.from_unsigned(flit, 128) for flit in flits]) == readings


def test_a_flipped_bit_loses_the_packet_and_the_framing(protocol: Protocol) -> None:
    encoder, decoder = Encoder(protocol), Decoder(protocol)
    flits = encoder.packet(WRITE) + encoder.idle()
    flits[1] ^= 1
    readings = [reading for flit in flits for reading in decoder.push(flit)]
    assert isinstance(readings[-1], BadCrc)
    assert not any(isinstance(reading, Transaction) for reading in readings)
    was_framed = decoder.framed
    decoder.reset()
    assert (was_framed, decoder.framed) == (False, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": "wirte"}, "no command is named `wirte`; choose from message, read"),
        ({"tag": -1}, "`tag` is -1; give 0 to"),
        ({"tag": 60_000}, "tag: 60000 is above"),
        ({"address": 1 << 64}, "`address` is 18446744073709551616"),
        ({"length": 16}, "data: has 32 bytes"),
        ({"element": "f24", "operation": "sum"}, "no element is named `f24`"),
        ({"element": "int32", "operation": "add"}, "choose from sum.*compare_and_swap"),
    ],
)
def test_a_bad_transaction_is_refused(fields: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        Encoder().packet(replace(WRITE, **fields))


@pytest.mark.parametrize(
    ("flit", "error", "message"),
    [
        (1 << 128, InputError, "has 129 bits; give at most 128"),
        (-1, InputError, "is negative"),
        (b"short", InputError, "has 5 bytes; give 16"),
        ("0x50", TypeError, "is of type str; give an int or bytes"),
        (LogicArray("X" * 128), ValueError, "non-0/1"),
    ],
)
def test_a_bad_flit_is_refused(flit: object, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        decode(Protocol(), [flit])


def test_a_bad_protocol_or_status_is_refused() -> None:
    with pytest.raises(InputError, match="<protocol>:2:1: flit_byte"):
        Protocol.from_text("format = 1\nflit_byte = 16")
    with pytest.raises(InputError, match="`ack` is 65535"):
        Encoder().set_status(ack=65535)

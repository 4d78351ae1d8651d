"""Link ends and the open fabric, stepped by cycle."""

import random
from collections import deque
from collections.abc import Callable

import pytest

from nvlsim import (
    Encoder,
    InputError,
    Link,
    OpenFabric,
    PeerError,
    Protocol,
    Scoreboard,
    SettingWarning,
    Transaction,
)

WRITE = Transaction("write", destination=1, address=0x100_0000, data=bytes(range(32)))
WIRE = """
device = "wire"
link = { vcs = 2, buffer_flits = 64 }
port = [
    { name = "tx", direction = "out", carries = "flits", reverse = "rx" },
    { name = "rx", direction = "in", carries = "flits", errors = true },
]
"""


def test_packets_cross_a_noisy_wire_once_and_in_order(protocol: Protocol) -> None:
    rng, a, b = random.Random(1), Link(protocol), Link(protocol)
    sent = [Transaction("write", tag=n, data=rng.randbytes(32)) for n in range(200)]
    waiting, received, back = deque(sent), [], None
    for _ in range(20_000):
        if waiting and a.send(waiting[0]):
            waiting.popleft()
        back = b.step(a.step(back) ^ (rng.random() < 0.02) << rng.randrange(128))
        if packet := b.receive():
            received.append(packet)
    assert received == sent
    assert a.at_rest
    assert a.counters["tx.replays"] > 0 < b.counters["rx.crc_errors"]
    a.reset()
    assert a.counters["tx.packets"] == 0


def test_a_held_packet_keeps_its_credits() -> None:
    a, b = Link(buffer_flits=3), Link(buffer_flits=3)

    def settle() -> None:
        back = None
        for _ in range(50):
            back = b.step(a.step(back))

    assert a.send(WRITE)
    settle()
    assert b.receive(hold=True) == WRITE
    settle()
    assert (a.can_send(WRITE), a.send(WRITE)) == (False, False)
    b.release(0)
    settle()
    assert a.can_send(WRITE)
    with pytest.raises(InputError, match="channel 0 holds no packet"):
        b.release(0)


def test_a_link_refuses_what_it_could_never_do() -> None:
    with pytest.raises(InputError, match="the link has 2 channels"):
        Link().send(Transaction("read", vc=2, length=16))
    with pytest.raises(InputError, match="credit_flits: 3 is not a power of two"):
        Link(credit_flits=3)


def test_a_peer_that_breaks_the_protocol_is_named() -> None:
    encoder = Encoder()
    encoder.set_status(ack=9)
    with pytest.raises(PeerError, match="acknowledges 9"):
        Link().step(*encoder.idle())


def test_the_scoreboard_takes_the_flits_of_a_link() -> None:
    a, b, board = Link(), Link(), Scoreboard.from_text(WIRE)
    back = b.step()
    for cycle in range(300):
        if cycle < 100:
            a.send(WRITE)
        board.flit(cycle, "rx", back)
        board.flit(cycle, "tx", forth := a.step(back))
        back = b.step(forth)
        b.receive()
    verdict = board.finish(300)
    verdict.check()
    assert verdict.compared == a.counters["tx.packets"] > 20


def run_until(fabric: OpenFabric, end: Link, condition: Callable[[], object]) -> object:
    for _ in range(20_000):
        fabric.drive(0, end.step(fabric.flit(0)))
        fabric.step()
        if found := condition():
            return found
    pytest.fail("it never happened")


def test_the_open_gpu_writes_to_another_and_reads_it_back() -> None:
    fabric = OpenFabric({"system": "generic"}, {"topology.gpus": 4}, gpu=0)
    assert 0 in fabric.links_to(1)
    end = Link(fabric.protocol, **fabric.link_params)
    assert end.send(WRITE)
    run_until(fabric, end, end.receive)
    assert fabric.peek(1, WRITE.address, 32) == WRITE.data

    assert end.send(Transaction("read", destination=1, address=WRITE.address, length=32))
    response = run_until(fabric, end, end.receive)
    assert isinstance(response, Transaction)
    assert (response.command, response.data) == ("read_response", WRITE.data)
    assert fabric.result().status == "timeout"
    run_until(fabric, end, lambda: fabric.done)
    assert fabric.result().check().counters["gpu0.link0.pins.rx.packets"] == 2


def test_the_open_fabric_refuses_mistakes() -> None:
    with pytest.warns(SettingWarning, match="switch.iterations"):
        fabric = OpenFabric(
            {"system": "generic", "switch.allocator": "wavefront", "switch.iterations": 2}, gpu=2
        )
    with pytest.raises(InputError, match="`link` is 99"):
        fabric.flit(99)
    with pytest.raises(InputError, match="`gpu` is 99"):
        fabric.links_to(99)
    assert fabric.links_to(2) == []
    with pytest.raises(InputError, match="GPU 2 is the open one"):
        fabric.peek(2, 0, 1)
    end = fabric.new_link()
    assert end.send(WRITE)
    with pytest.raises(PeerError, match="source"):
        run_until(fabric, end, end.receive)
    assert fabric.result().status == "failed"

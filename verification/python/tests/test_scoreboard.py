"""Each kind of event, and what becomes of findings."""

from dataclasses import replace
from pathlib import Path

import pytest

import nvlsim
from nvlsim import CheckFailed, InputError, Scoreboard, Transaction

WRITE = Transaction("write", tag=3, data=bytes(16))
PIPE = """
device = "link"
link = { vcs = 1, buffer_flits = 8 }
port = [
    { name = "send", direction = "in", carries = "transactions", to = "deliver" },
    { name = "deliver", direction = "out", carries = "transactions" },
    { name = "credits", direction = "out", carries = "credits", reverse = "send" },
]
"""
ALLOCATOR = """
device = "allocator"
cycle_exact = true
allocator = { name = "islip", ports = 4 }
port = [
    { name = "in", direction = "in", carries = "requests" },
    { name = "out", direction = "out", carries = "grants" },
]
"""


def deliver(board: Scoreboard, transaction: Transaction) -> Scoreboard:
    board.transaction(10, "send", WRITE)
    board.transaction(14, "deliver", transaction)
    return board


def test_a_verdict_names_the_ports_that_saw_nothing(tmp_path: Path) -> None:
    (tmp_path / "pipe.toml").write_text(PIPE)
    verdict = deliver(Scoreboard.from_file(tmp_path / "pipe.toml"), WRITE).finish(20)
    assert ["credits" in line for line in verdict.unchecked] == [True]


def test_a_clean_run_passes(tmp_path: Path) -> None:
    (tmp_path / "pipe.toml").write_text(PIPE)
    board = deliver(Scoreboard.from_file(tmp_path / "pipe.toml"), WRITE)
    board.credit(15, "credits", vc=0, count=2)
    board.check()
    verdict = board.finish(20)
    assert verdict
    assert str(verdict) == "PASS: 1 compared, 0 outstanding, 0 findings, 0 waived"
    with pytest.raises(InputError, match="has finished"):
        board.transaction(21, "send", WRITE)


def test_a_finding_names_the_field() -> None:
    board = deliver(Scoreboard.from_text(PIPE), replace(WRITE, tag=4))
    assert board.take_findings() == []
    board.advance(15)
    [it] = board.take_findings()
    assert (it.rule, it.cycle, it.port) == ("mismatch", 14, "deliver")
    assert (it.field, it.expected, it.actual) == ("tag", "3", "4")
    assert nvlsim.rules()[it.rule] in str(it)
    verdict = board.finish(20)
    assert (bool(verdict), verdict.failures, verdict.findings) == (False, 1, [it])
    with pytest.raises(CheckFailed, match="mismatch at cycle 14 on deliver"):
        verdict.check()


def test_nothing_compared_or_something_outstanding_fails() -> None:
    board = Scoreboard.from_text(PIPE)
    board.transaction(1, "send", WRITE)
    verdict = board.finish(2)
    assert {it.rule for it in verdict.findings} == {"outstanding", "nothing-compared"}
    assert verdict.outstanding == 1


def test_a_reset_forgets_what_is_in_flight() -> None:
    board = Scoreboard.from_text(PIPE)
    board.transaction(1, "send", replace(WRITE, tag=9))
    board.reset(2)
    assert deliver(board, WRITE).finish(20)


@pytest.mark.parametrize(("last", "waived"), [(13, 0), (14, 1)])
def test_a_waiver_covers_its_cycles(last: int, waived: int) -> None:
    board = Scoreboard.from_text(PIPE)
    board.waive("mismatch", "forced", port="deliver", first=5, last=last)
    verdict = deliver(board, replace(WRITE, tag=4)).finish(20)
    assert (verdict.waived, verdict.failures) == (waived, 1 - waived)


def test_unknown_values_and_surplus_credits_are_findings() -> None:
    board = deliver(Scoreboard.from_text(PIPE), WRITE)
    board.unknown(15, "deliver", "valid")
    board.credit(16, "credits", vc=0, count=3)
    board.advance(17)
    with pytest.raises(CheckFailed, match=r"(?s)unknown-value.*valid.*credit-surplus"):
        board.check()


@pytest.mark.parametrize(("grants", "passed"), [(0x0002, True), (0x2000, False)])
def test_grants_are_compared_with_the_model(grants: int, passed: bool) -> None:
    board = Scoreboard.from_text(ALLOCATOR)
    board.requests(0, "in", 0x2002)
    board.grants(0, "out", grants)
    assert board.finish(1).passed == passed


def test_mistakes_in_the_bench_are_refused() -> None:
    board = Scoreboard.from_text(PIPE)
    with pytest.raises(InputError, match="choose from send, deliver, credits"):
        board.transaction(0, "sned", WRITE)
    with pytest.raises(InputError, match="cannot be waived"):
        board.waive("nothing-compared", "no time")
    with pytest.raises(InputError, match="no rule is named `crc`"):
        board.waive("crc", "noise")
    with pytest.raises(InputError, match="only a bench with"):
        board.grants(0, "deliver", 1)
    with pytest.raises(InputError, match="<bench>:1:1: device"):
        Scoreboard.from_text("device = 'router'")

"""What a `Scoreboard` finds."""

import dataclasses
from dataclasses import dataclass

from nvlsim.errors import CheckFailed


@dataclass(frozen=True)
class Finding:
    """A broken rule. Text that does not apply is empty."""

    rule: str
    """One of `rules()`."""
    cycle: int
    port: str
    packet: str
    field: str
    expected: str
    actual: str
    note: str
    before: list[str] = dataclasses.field(repr=False)
    """The port's last few packets, oldest first."""
    message: str = dataclasses.field(repr=False)
    """All of this, as `nvlsim compare` prints it."""

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Verdict:
    """How a scoreboard's run went. It is true if it passed."""

    passed: bool
    compared: int
    outstanding: int
    waived: int
    failures: int
    """The findings that no waiver covered."""
    findings: list[Finding] = dataclasses.field(repr=False)
    """The first ten of those for each rule and port, earliest first."""
    unchecked: list[str] = dataclasses.field(repr=False)
    """What the run could not check: idle ports, data, and packets that a reset forgot."""
    summary: str = dataclasses.field(repr=False)
    """The totals and each waiver's use, in words."""

    def check(self) -> None:
        """Raises `CheckFailed`, with the findings, unless it passed."""
        if not self.passed:
            raise CheckFailed(str(self))

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.summary])

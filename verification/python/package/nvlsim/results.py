"""The result of a run."""

import json
from dataclasses import dataclass, field
from typing import Any

from nvlsim.errors import CheckFailed


@dataclass(frozen=True)
class Result:
    """One entry of `runs` in what `nvlsim run --json` prints. It is true if it passed."""

    status: str
    """One of "ok", "mismatch", "stalled", "failed" and "timeout"."""
    messages: list[str]
    """Why the status is not "ok"; or if it is, any warnings."""
    unmet: list[str]
    """The entries of `[expect]` that the run broke."""
    metrics: dict[str, Any]
    """Numbers whose names end in their units, and a few names and flags."""
    config: dict[str, Any] = field(repr=False)
    counters: dict[str, int] = field(repr=False)
    links: list[dict[str, Any]] = field(repr=False)
    outputs: list[list[float]] | None = field(default=None, repr=False)
    """Each rank's result, if the scenario gave `workload.inputs`."""
    steps: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The steps of a script."""
    reason: dict[str, Any] = field(default_factory=dict, repr=False)
    """What limited the run: `limit`, `sentence`, `keys` and `busiest_link`."""
    latency_histogram: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The latencies of a stream, in buckets with `from_ns`, `to_ns` and `count`."""
    operations: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """A graph's transfers, with like ones folded. The longest in total come first."""
    groups: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The groups of a graph that made any transfer, in the same order."""
    notices: list[str] = field(default_factory=list, repr=False)
    """What was assumed or left out in making a graph."""

    @property
    def passed(self) -> bool:
        """Whether the status is "ok" and every expectation was met."""
        return self.status == "ok" and not self.unmet

    def check(self) -> "Result":
        """Raises `CheckFailed` unless it passed, and returns itself."""
        if not self.passed:
            heading = f"the run did not pass, and ended with status `{self.status}`"
            raise CheckFailed("\n  ".join([heading, *self.messages, *self.unmet]))
        return self

    def __bool__(self) -> bool:
        return self.passed


def parse(report: str) -> Result:
    """The result of a report in JSON."""
    fields = json.loads(report)
    for values in [*fields.get("outputs", []), *(it["values"] for it in fields.get("steps", []))]:
        # JSON has infinities and NaN only as text.
        values[:] = [float(value) if isinstance(value, str) else value for value in values]
    return Result(**fields)

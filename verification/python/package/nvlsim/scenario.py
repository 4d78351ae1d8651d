"""Scenarios, and running them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from nvlsim import _native, _toml, results
from nvlsim.errors import InputError

Settings: TypeAlias = Mapping[str, object]
"""Values by key. A key may be dotted, as in `{"link.ber": 1e-6}`, or lead to another mapping."""


@dataclass(frozen=True, repr=False)
class Scenario:
    """What to simulate. It never changes, and is read and checked each time that it is used."""

    _path: Path | None = None
    _text: str = ""
    _overrides: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def from_file(path: str | os.PathLike[str]) -> "Scenario":
        """The scenario in a TOML file."""
        return Scenario(_path=Path(path))

    @staticmethod
    def from_text(text: str) -> "Scenario":
        """The scenario in TOML text. Paths in it are relative to the current folder."""
        return Scenario(_text=text)

    @staticmethod
    def from_dict(settings: Settings) -> "Scenario":
        """The scenario with these settings."""
        return Scenario(_text=_toml.document(settings))

    def set(self, overrides: Settings) -> "Scenario":
        """A copy with `overrides` laid over it, as by `--set`."""
        return replace(self, _overrides=(*self._overrides, *_toml.settings(overrides)))

    def show(self) -> str:
        """Every value and where it comes from, as `nvlsim show` prints them."""
        return _native.show(self)

    def __repr__(self) -> str:
        source = f"from_file({str(self._path)!r})" if self._path else f"from_text({self._text!r})"
        overrides = "".join(f", {key} = {value}" for key, value in self._overrides)
        return f"<nvlsim.Scenario.{source}{overrides}>"


ScenarioLike: TypeAlias = Scenario | Settings | str | os.PathLike[str]


def coerce(scenario: ScenarioLike, overrides: Settings | None = None) -> Scenario:
    """The `Scenario` that an argument stands for."""
    if isinstance(scenario, Mapping):
        scenario = Scenario.from_dict(scenario)
    elif isinstance(scenario, str) and "\n" in scenario:
        raise InputError("a string is taken for a path; give TOML text to Scenario.from_text")
    elif not isinstance(scenario, Scenario):
        scenario = Scenario.from_file(scenario)
    return scenario.set(overrides or {})


def run(
    scenario: ScenarioLike,
    overrides: Settings | None = None,
    *,
    exact: bool = False,
    timeout: float | None = None,
) -> results.Result:
    """Simulates a scenario: a `Scenario`, a dict of settings, or a file's path.

    With `exact`, no large collective is extrapolated. After `timeout` seconds of wall-clock time
    the run ends with the status "timeout". Other threads run meanwhile, and Ctrl-C interrupts it.

    Raises `InputError` if the scenario is not valid. A run that goes wrong raises nothing: its
    result says how.
    """
    if timeout is not None and not timeout > 0:
        raise InputError(f"`timeout` is {timeout}; give seconds above 0, or None")
    return results.parse(_native.run(coerce(scenario, overrides), exact, timeout))

"""Scenarios and their results."""

import json
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import nvlsim
from nvlsim import CheckFailed, InputError, Scenario, SettingWarning

SMALL = {"system": "dgx-h100", "workload": {"kind": "collective", "size": "4KiB"}}
ENDLESS = {"system": "crossbar", "workload": {"kind": "synthetic", "cycles": 10**9}}


@pytest.mark.parametrize("name", ["own-values", "fence"])
def test_a_result_is_that_of_the_command(name: str, root: Path) -> None:
    path = root / "examples" / f"{name}.toml"
    command = [os.environ["NVLSIM"], "run", str(path), "--json", "--set", "link.ber=1e-9"]
    [printed] = json.loads(subprocess.check_output(command))["runs"]
    result = nvlsim.run(path, {"link.ber": 1e-9}).check()
    lists: dict[str, list[object]] = {"steps": [], "operations": [], "groups": [], "notices": []}
    assert asdict(result) == {"outputs": None, **lists, **printed}


def test_a_graph_has_its_operations_and_groups() -> None:
    ops = [
        {"name": "layer", "compute": "20us"},
        {"name": "sum", "after": "layer", "collective": "all-reduce", "size": "4KiB", "repeat": 3},
    ]
    result = nvlsim.run({"system": "dgx-h100", "workload.kind": "graph", "op": ops}).check()
    [operation], [group] = result.operations, result.groups
    assert (operation["name"], operation["count"], group["gpus"]) == ("sum", 3, list(range(8)))
    assert result.metrics["time_us"] == pytest.approx(20 + operation["total_us"])
    assert result.notices == []


def test_a_file_a_text_and_a_dict_agree(tmp_path: Path) -> None:
    text = 'system = "dgx-h100"\nworkload = { kind = "collective", size = "4KiB" }'
    (tmp_path / "small.toml").write_text(text)
    result = nvlsim.run(SMALL)
    assert nvlsim.run(str(tmp_path / "small.toml")) == result
    assert nvlsim.run(pickle.loads(pickle.dumps(Scenario.from_text(text)))) == result
    assert (
        nvlsim.run(Scenario.from_text(Scenario.from_dict(SMALL).show())).metrics == result.metrics
    )
    assert pickle.loads(pickle.dumps(result)) == result


def test_the_last_override_wins_and_leaves_the_scenario_alone() -> None:
    scenario = Scenario.from_dict(SMALL).set({"workload": {"size": "8KiB"}})
    assert nvlsim.run(scenario, {"workload.size": np.int64(1024)}).metrics["size_bytes"] == 1024
    assert nvlsim.run(scenario).metrics["size_bytes"] == 8192


def test_inputs_may_be_arrays_and_outputs_are_numbers() -> None:
    inputs = np.array([[1.5, math.inf], [2.0, 1.0]], dtype=np.float32)
    result = nvlsim.run(
        {"system": "dgx-h100", "workload": {"kind": "collective", "inputs": inputs}}
    )
    assert result.outputs == [[3.5, math.inf]] * 2


def test_a_list_of_dicts_is_a_list_of_tables() -> None:
    result = nvlsim.run(SMALL, {"fault": [{"target": "gpu0.link3", "kind": "down"}]}).check()
    assert [it["state"] for it in result.links if it["path"] == "gpu0.link3"] == ["off"]


def test_a_broken_expectation_does_not_pass() -> None:
    result = nvlsim.run(SMALL, {"expect.time_us": {"max": 0.001}})
    assert (result.status, result.passed, bool(result)) == ("ok", False, False)
    with pytest.raises(CheckFailed, match="time_us"):
        result.check()


def test_exact_turns_extrapolation_off() -> None:
    large = Scenario.from_dict(SMALL).set({"workload.size": "1GiB"})
    assert nvlsim.run(large, timeout=0.01).metrics["extrapolated"] is True
    assert nvlsim.run(large, timeout=0.01, exact=True).metrics["extrapolated"] is False


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"link.latency": 5}, r"link.latency: 5 has no unit\nhelp: "),
        ({"link.latncy": "5ns"}, "the nearest known key is `link.latency`"),
        ({"system": 'dgx-"h100'}, "is not a preset"),
        ({"seed": None}, "seed: is None"),
    ],
)
def test_a_bad_setting_is_refused(overrides: dict[str, object], message: str) -> None:
    with pytest.raises(InputError, match=message):
        nvlsim.run(SMALL, overrides)


def test_bad_arguments_are_refused() -> None:
    with pytest.raises(InputError, match=r"missing\.toml"):
        nvlsim.run("missing.toml")
    with pytest.raises(InputError, match="from_text"):
        nvlsim.run("system = 'generic'\n")
    with pytest.raises(InputError, match="`timeout` is nan"):
        nvlsim.run(SMALL, timeout=math.nan)
    with pytest.raises(TypeError, match="of type list; give a dict"):
        nvlsim.run(SMALL, ["seed=2"])  # type: ignore[arg-type]


def test_a_setting_with_no_effect_is_warned_of_at_the_call() -> None:
    with pytest.warns(SettingWarning, match="switch.iterations: has no effect") as caught:
        nvlsim.run(SMALL, {"switch.allocator": "wavefront", "switch.iterations": 2})
    assert caught[0].filename == __file__


def test_a_timeout_is_a_status() -> None:
    assert nvlsim.run(ENDLESS, timeout=0.05).status == "timeout"


@pytest.fixture
def ctrl_c() -> Iterator[None]:
    """A shell may have started the tests with the signal ignored."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.mark.usefixtures("ctrl_c")
def test_another_thread_can_interrupt_a_run() -> None:
    """The test ends only if the run both lets go of the GIL and looks for signals."""
    main = threading.get_ident()

    def press() -> None:
        while sys._current_frames()[main].f_code is not nvlsim.run.__code__:
            time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        nvlsim.run(ENDLESS)


def test_the_presets_are_listed() -> None:
    assert "H100" in nvlsim.systems()["dgx-h100"]

"""The JSON Schema of scenarios, as an independent validator reads it."""

import json
import re
from pathlib import Path

import pytest
import tomllib
from jsonschema import Draft7Validator


@pytest.fixture(scope="module")
def validator(root: Path) -> Draft7Validator:
    schema = json.loads((root / "docs" / "scenario.schema.json").read_text(encoding="utf-8"))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def errors(validator: Draft7Validator, text: str) -> list[str]:
    return [f"{it.json_path}: {it.message}" for it in validator.iter_errors(tomllib.loads(text))]


def test_every_preset_and_example_is_valid(validator: Draft7Validator, root: Path) -> None:
    files = [*root.glob("fabric/presets/*.toml"), *root.glob("examples/**/*.toml")]
    assert len(files) > 20
    for file in files:
        if file.parent.name != "protocols":
            assert errors(validator, file.read_text(encoding="utf-8")) == [], file


def test_the_scenarios_of_the_manual_are_valid(validator: Draft7Validator, root: Path) -> None:
    manual = "".join(page.read_text(encoding="utf-8") for page in root.glob("docs/*.md"))
    blocks = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert len(blocks) > 10
    for block in blocks:
        if "device" not in tomllib.loads(block):
            assert errors(validator, block) == [], block


def test_every_default_is_valid(validator: Draft7Validator) -> None:
    def count_defaults(node: object) -> int:
        if not isinstance(node, dict):
            return 0
        if "default" in node:
            assert validator.evolve(schema=node).is_valid(node["default"]), node
        return ("default" in node) + sum(map(count_defaults, node.values()))

    assert count_defaults(validator.schema) > 100


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("system = 'dgx-h100'", "system = 'dgx-h10'"),
        ("system = 'mine.toml'", "sytem = 'mine.toml'"),
        ("link.latency = '100 µs'", "link.latancy = '100 µs'"),
        ("link.latency = '4cycles'", "link.latency = 4"),
        ("link.lane_rate = '50 GB/s'", "link.lane_rate = '50 gb/s'"),
        ("link.ber = 1e-9", "link.ber = 2"),
        ("link.lanes = 1", "link.lanes = 0"),
        ("link.fec = 'rs544'", "link.fec = 'rs54'"),
        ("switch.allocator = 'pim'", "switch.allocator = 'pin'"),
        ("switch.reduction.entries = 8", "switch.reductoin.entries = 8"),
        ("workload.size = '64 MiB'", "workload.size = '64M'"),
        ("workload.operations = { load = 2 }", "workload.operations = { laod = 2 }"),
        ("background = [{ pattern = 'incast' }]", "background = [{ pattern = 'incats' }]"),
        ("fault = [{ target = 'sw0', kind = 'down' }]", "fault = [{ kind = 'down' }]"),
        ("link.override = [{ target = 'sw0', lanes = 1 }]", "link.override = [{ lane = 1 }]"),
        ("snapshot.tolerance = '2%'", "snapshot.tolerance = 0.02"),
        ("snapshot.metrics.time_us = 'any'", "snapshot.metrics.time_us = 'anny'"),
        ("sweep.seeds = 3", "sweep.seed = 3"),
        ("expect.sw0.flushed = { min = 1 }", "expect.sw0.flushed = { min = 1, mx = 2 }"),
    ],
)
def test_a_typo_is_invalid(validator: Draft7Validator, right: str, wrong: str) -> None:
    assert errors(validator, right) == []
    assert errors(validator, wrong) != []

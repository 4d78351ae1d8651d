"""These tests run against an installed wheel. `make python` sets that up."""

from pathlib import Path

import pytest

import nvlsim


@pytest.fixture(scope="session")
def root() -> Path:
    """The checkout."""
    return Path(__file__).resolve().parents[3]


@pytest.fixture(params=["default", "crc32"])
def protocol(request: pytest.FixtureRequest, root: Path) -> nvlsim.Protocol:
    return nvlsim.Protocol.from_file(root / "examples" / "protocols" / f"{request.param}.toml")

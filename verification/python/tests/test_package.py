"""The wheel as a whole, its page and its examples."""

import importlib.metadata
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nvlsim
from nvlsim import _native

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def example(name: str, folder: Path, *args: str) -> subprocess.CompletedProcess[str]:
    # cocotb's runner behaves otherwise if it sees pytest.
    env = {key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}
    command = [sys.executable, str(EXAMPLES / name), *args]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)


def test_it_is_installed_from_a_typed_abi3_wheel() -> None:
    wheel = importlib.metadata.distribution("nvlsim")
    assert wheel.version == nvlsim.__version__
    assert "-abi3-" in (wheel.read_text("WHEEL") or "")
    assert Path(nvlsim.__file__).is_relative_to(sys.prefix)
    assert {"py.typed", "_native.pyi"} <= {file.name for file in wheel.files or []}


def test_everything_public_has_a_docstring() -> None:
    for name in nvlsim.__all__:
        public = getattr(nvlsim, name)
        assert public.__doc__, name
        for key, member in vars(public).items() if inspect.isclass(public) else []:
            if key[0] != "_" and (callable(member) or inspect.isdatadescriptor(member)):
                assert getattr(public, key).__doc__, f"{name}.{key}"


def test_a_panic_is_an_exception() -> None:
    with pytest.raises(BaseException, match="this panic was asked for") as caught:
        _native.panic()
    assert caught.typename == "PanicException"


def test_the_code_on_the_page_runs(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(root)
    page = (root / "docs" / "python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_cocotb_bench_passes_the_clean_design(tmp_path: Path) -> None:
    done = example("reduce_bench.py", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASS: 2000 compared, 0 outstanding" in done.stdout


@pytest.mark.parametrize(
    ("bug", "element"),
    [
        ("round-ties-away", "bfloat16"),
        ("flush-subnormals", "bfloat16"),
        ("nan-payload", "bfloat16"),
        ("unsigned-compare", "int32"),
        ("saturating-sum", "uint32"),
    ],
)
def test_the_cocotb_bench_fails_on_a_seeded_bug(bug: str, element: str, tmp_path: Path) -> None:
    done = example("reduce_bench.py", tmp_path, "--bug", bug)
    assert done.returncode == 1
    assert re.search(rf"CheckFailed: mismatch at cycle \d+ on out.*\n.*\b{element}\b", done.stdout)


def test_the_study_reaches_its_conclusion(tmp_path: Path) -> None:
    done = example("replay_study.py", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "All 24 points follow the round trip" in done.stdout
    assert "<svg" in (tmp_path / "replay_study.svg").read_text()

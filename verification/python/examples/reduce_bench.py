"""A cocotb bench: the reduction unit of verification/rtl against nvlsim, under Icarus Verilog.

python reduce_bench.py                          # passes
python reduce_bench.py --bug round-ties-away    # fails, and says where
"""

import argparse
import random
import sys
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

import nvlsim

DESIGNS = Path(__file__).resolve().parents[2] / "rtl" / "designs"
SOURCES = ["bug_pkg.sv", "f32_add.sv", "bf16_lane.sv", "reduce_unit.sv"]
REDUCTIONS = 2000
OPERAND_BYTES = 16

# The design's codes.
ELEMENTS = {"int32": 3, "uint32": 4, "bfloat16": 8}
OPERATIONS = {"sum": 1, "min": 3, "max": 4, "and": 5, "or": 6, "xor": 7}
ACCUMULATORS = {"element": 0, "f32": 1}
BUGS = {
    "none": 0,
    "round-ties-away": 1,
    "flush-subnormals": 2,
    "nan-payload": 3,
    "unsigned-compare": 4,
    "saturating-sum": 5,
}

BENCH = """
device = "reduction"
port = [
    { name = "in", direction = "in", carries = "operands" },
    { name = "out", direction = "out", carries = "results" },
]
"""


def random_operand(exponent: int) -> bytes:
    """Eight bfloat16 near one exponent, so that ties and cancellation are common."""
    words = (
        random.getrandbits(16) & 0x807F | (exponent + random.randrange(3)) << 7
        for _ in range(OPERAND_BYTES // 2)
    )
    return b"".join(word.to_bytes(2, "little") for word in words)


class Bench:
    """Drives the design's two handshakes, and tells a scoreboard what crosses them."""

    def __init__(self, dut: Any) -> None:  # noqa: ANN401
        self.dut = dut
        self.board = nvlsim.Scoreboard.from_text(BENCH)
        self.cycle = 0

    async def tick(self) -> None:
        """One cycle, in which the output may stall. Fails the test at the first finding."""
        dut = self.dut
        dut.out_ready.value = random.random() < 0.8
        await RisingEdge(dut.clk)
        self.cycle += 1
        if dut.out_valid.value and dut.out_ready.value:
            result = dut.out_result.value
            if result.is_resolvable:
                self.board.result(self.cycle, "out", result.to_bytes(byteorder="little"))
            else:
                self.board.unknown(self.cycle, "out", "out_result")
        self.board.check()

    async def reduce(self, operands: list[bytes], element: str, op: str, accumulate: str) -> None:
        """Offers one reduction until it is taken."""
        dut = self.dut
        dut.in_element.value = ELEMENTS[element]
        dut.in_operation.value = OPERATIONS[op]
        dut.in_accumulate.value = ACCUMULATORS[accumulate]
        dut.in_count.value = len(operands)
        dut.in_operands.value = int.from_bytes(b"".join(operands), "little")
        dut.in_valid.value = 1
        await self.tick()
        while not dut.in_ready.value:
            await self.tick()
        self.board.operands(self.cycle, "in", operands, element, op, accumulate=accumulate)
        dut.in_valid.value = 0


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def random_reductions(dut: Any) -> None:  # noqa: ANN401
    dut.bug.value = BUGS[str(cocotb.plusargs["bug"])]
    dut.in_valid.value = 0
    dut.rst_n.value = 0
    Clock(dut.clk, 2, unit="ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.rst_n.value = 1

    bench = Bench(dut)
    for _ in range(REDUCTIONS):
        element = random.choice(list(ELEMENTS))
        op = random.choice(["sum", "min", "max"] if element == "bfloat16" else list(OPERATIONS))
        # The ends of the range bring subnormals, infinities and NaNs.
        exponent = random.choice([0, 253, random.randrange(254)])
        operands = [random_operand(exponent) for _ in range(random.randint(1, 4))]
        await bench.reduce(operands, element, op, random.choice(list(ACCUMULATORS)))
    for _ in range(50):
        await bench.tick()

    verdict = bench.board.finish(bench.cycle)
    verdict.check()
    cocotb.log.info(verdict)


def main() -> int:
    """Compiles the design and runs the test above. Returns 1 if it fails."""
    parser = argparse.ArgumentParser(description="Checks the reduction unit against nvlsim.")
    parser.add_argument("--bug", choices=BUGS, default="none", help="a bug to seed in the design")
    parser.add_argument("--seed", type=int, default=1, help="of the stimulus")
    args = parser.parse_args()

    icarus = get_runner("icarus")
    sources = [DESIGNS / name for name in SOURCES]
    icarus.build(sources=sources, hdl_toplevel="reduce_unit", timescale=("1ns", "1ps"))
    results = icarus.test(
        test_module=Path(__file__).stem,
        hdl_toplevel="reduce_unit",
        plusargs=[f"+bug={args.bug}"],
        seed=args.seed,
    )
    tests, failures = get_results(results)
    return 0 if tests and not failures else 1


if __name__ == "__main__":
    sys.exit(main())

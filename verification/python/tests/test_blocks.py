"""The scrambler, the Reed-Solomon codec, the allocators and the ALU."""

import random
import struct

import numpy as np
import pytest

import nvlsim
from nvlsim import Allocator, InputError, Scrambler


def test_the_scrambler_follows_its_polynomial_across_calls() -> None:
    scrambler = Scrambler()
    stream = scrambler.apply(bytes(5)) + scrambler.apply(bytes(59))
    bits = [byte >> shift & 1 for byte in stream for shift in reversed(range(8))]
    assert any(bits)
    assert all(bits[n] == bits[n - 39] ^ bits[n - 58] for n in range(58, len(bits)))
    assert Scrambler().apply(stream) == bytes(64)


def test_fifteen_symbols_are_corrected_and_sixteen_are_not() -> None:
    data = random.Random(1).choices(range(1024), k=514)
    codeword = nvlsim.rs_encode(data)
    assert (codeword[:514], len(codeword)) == (data, 544)
    for wrong, decoded in [(0, (codeword, 0)), (15, (codeword, 15)), (16, None)]:
        assert nvlsim.rs_decode(it ^ (n < wrong) for n, it in enumerate(codeword)) == decoded
    with pytest.raises(InputError, match="has 3 symbols; give 514"):
        nvlsim.rs_encode([1, 2, 3])
    with pytest.raises(InputError, match=r"`data\[1\]` is -2"):
        nvlsim.rs_encode([1, -2])


def test_islip_takes_turns_until_it_is_reset() -> None:
    islip = Allocator("islip", 16)
    first, last = 1 << 3, 1 << 15 * 16 + 3
    assert [islip.step(first | last) for _ in range(3)] == [first, last, first]
    islip.reset()
    assert islip.step(first | last) == first
    with pytest.raises(InputError, match="has 257 bits; give at most 256"):
        islip.step(1 << 256)


def test_pim_follows_its_seed_and_its_iterations() -> None:
    def grants(seed: int, iterations: int) -> list[int]:
        pim = Allocator("pim", 4, iterations=iterations, seed=seed)
        return [pim.step(0xFFFF) for _ in range(20)]

    assert grants(1, 1) == grants(1, 1) != grants(2, 1)
    assert min(it.bit_count() for it in grants(1, 1)) < 4
    assert min(it.bit_count() for it in grants(1, 4)) == 4
    with pytest.raises(InputError, match="choose from islip, pim"):
        Allocator("slip", 4)


@pytest.mark.parametrize(("accumulate", "total"), [("element", 2048), ("f32", 2050)])
def test_the_accumulator_decides_the_rounding(accumulate: str, total: int) -> None:
    operands = [struct.pack("<e", value) for value in (2048, 1, 1)]
    assert nvlsim.reduce(operands, "half", accumulate=accumulate) == struct.pack("<e", total)


def test_operands_may_be_arrays() -> None:
    rows = np.array([[1, -5], [-3, 4]], dtype="<i4")
    assert nvlsim.reduce([row.data for row in rows], "int32", "min") == struct.pack("<2i", -3, -5)
    with pytest.raises(InputError, match="make them equally long"):
        nvlsim.reduce([bytes(4), bytes(8)], "int32")
    with pytest.raises(TypeError, match=r"`operands\[0\]` is of type int; give bytes"):
        nvlsim.reduce([4, 4], "int32")  # type: ignore[list-item]

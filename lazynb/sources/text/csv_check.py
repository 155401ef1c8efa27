"""Recognises regular CSV, in which polars' fast parser and Python's cannot differ.

Regular means that every record has the same number of cells, that quotes stand only around whole
cells, and that a carriage return outside quotes ends its line. The check keeps one bit for each
byte, 64 to a word, and so runs at several gigabytes a second.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]


class RegularRecords(NamedTuple):
    """What the check says of a block."""

    size: int  # in bytes; 0 if any record of the block is irregular
    spans_lines: bool = False
    has_quotes: bool = False


def regular_records(block: bytes, separator: str, width: int) -> RegularRecords:
    """The whole records at the start of a block, which may end inside a further one."""
    data = np.frombuffer(block, np.uint8, count=block.rfind(b"\n") + 1)
    if not len(data):
        return RegularRecords(0)
    has_quotes = b'"' in block
    # Separate arrays of this size would go back to the system after each block.
    is_separator, is_line_end, is_quote, is_return = np.empty((4, len(data)), bool)
    separators = _bits(np.equal(data, ord(separator), out=is_separator))
    np.equal(data, ord("\n"), out=is_line_end)
    ends = line_ends = is_line_end.nonzero()[0]
    if has_quotes or b"\r" in block:
        feeds = _bits(is_line_end)
        quotes = _bits(np.equal(data, ord('"'), out=is_quote))
        returns = _bits(np.equal(data, ord("\r"), out=is_return))
        quoted = _from_odd_to_even(quotes)
        borders = separators | feeds | quotes
        stray = quotes & quoted & ~_following(borders, first=1)
        stray |= _following(quotes & ~quoted) & ~(borders | returns)
        stray |= _following(returns & ~quoted) & ~feeds
        if stray.any():
            return RegularRecords(0)
        separators &= ~quoted
        ends = line_ends[_from_position(quoted, line_ends) & np.uint64(1) == 0]
    expected = np.arange(1, len(ends) + 1) * (width - 1)
    if not len(ends) or (_count_before(separators, ends) != expected).any():
        return RegularRecords(0)
    return RegularRecords(int(ends[-1]) + 1, len(ends) < len(line_ends), has_quotes)


def _bits(is_set: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(is_set, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")


def _following(bits: Bits, first: int = 0) -> Bits:
    """The positions just after the set ones."""
    shifted = bits << np.uint64(1)
    shifted[1:] |= bits[:-1] >> np.uint64(63)
    shifted[0] |= np.uint64(first)
    return shifted


def _from_odd_to_even(bits: Bits) -> Bits:
    """Set from the first set bit up to the second, from the third up to the fourth, and so on."""
    runs = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        runs ^= runs << np.uint64(shift)
    is_open = np.bitwise_xor.accumulate(runs >> np.uint64(63))
    runs[1:] ^= np.negative(is_open[:-1])
    return runs


def _from_position(bits: Bits, positions: NDArray[np.intp]) -> Bits:
    """For each position, the rest of its word."""
    rest: Bits = bits[positions >> 6] >> (positions & 63).astype(np.uint64)
    return rest


def _count_before(bits: Bits, positions: NDArray[np.intp]) -> NDArray[np.intp]:
    through_word = np.bitwise_count(bits).cumsum(dtype=np.intp)[positions >> 6]
    counts: NDArray[np.intp] = through_word - np.bitwise_count(_from_position(bits, positions))
    return counts

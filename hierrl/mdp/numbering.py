"""A hash table that numbers 64-bit keys 0, 1, 2... in the order in which they are first seen."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from hierrl.jit import helper, tight_kernel, u32, u64


class Numbering(NamedTuple):
    keys: np.ndarray  # int64[capacity]: the key with each number
    slots: np.ndarray  # uint32[2 * capacity]: open addressing; number + 1, or 0 if free
    used: np.ndarray  # int64[1]


@helper
def _slot(table: Numbering, key: int) -> int:
    # Keys that differ only in their four low bits (a turn, or a step east) share a cache line.
    mixed = (u64(key) >> u64(4)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u64(32))) * u64(0xBF58476D1CE4E5B9)
    mask = u64(table.slots.size - 1)
    slot = ((mixed >> u64(32)) ^ u64(key & 15)) & mask
    while table.slots[slot] and table.keys[u32(table.slots[slot] - 1)] != key:
        slot = (slot + u64(17)) & mask  # past that group of 16; odd, so it reaches all
    return slot


@helper
def find(table: Numbering, key: int) -> int:
    """Return the key's number, or -1."""
    return table.slots[_slot(table, key)] - 1


@helper
def number(table: Numbering, key: int) -> int:
    """Return the key's number, giving it the next one if it is new. There must be room."""
    slot = _slot(table, key)
    if table.slots[slot] == 0:
        table.keys[table.used[0]] = key
        table.used[0] += 1
        table.slots[slot] = table.used[0]
    return table.slots[slot] - 1


@helper
def room(table: Numbering) -> int:
    return table.keys.size - table.used[0]


@tight_kernel
def _number_all(table: Numbering, keys: np.ndarray) -> None:
    for key in keys:
        number(table, key)


# Called from Python, these two allocate through numpy, whose huge pages speed up a large table.
@register_jitable
def numbering(keys: np.ndarray, spare: int) -> Numbering:
    """Return a table that numbers `keys` and has room for at least `spare` more."""
    capacity = 16
    while capacity < keys.size + spare:
        capacity *= 2
    slots = np.zeros(2 * capacity, np.uint32)
    table = Numbering(np.empty(capacity, np.int64), slots, np.zeros(1, np.int64))
    _number_all(table, keys)
    return table


@register_jitable
def enlarged(table: Numbering, spare: int) -> Numbering:
    return numbering(table.keys[: table.used[0]], max(spare, table.keys.size))

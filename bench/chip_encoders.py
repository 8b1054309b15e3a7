"""Encoders of RISC-V N-Trace and E-Trace, written after their specifications.

They turn a simulator's run into what a chip would have recorded, for tests and benchmarks.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Kind(enum.IntEnum):
    PLAIN = enum.auto()
    BRANCH = enum.auto()
    JUMP = enum.auto()
    CALL = enum.auto()
    INDIRECT_JUMP = enum.auto()
    INDIRECT_CALL = enum.auto()
    RETURN = enum.auto()
    EXCEPTION = enum.auto()
    INTERRUPT = enum.auto()


INDIRECT = {Kind.INDIRECT_JUMP, Kind.INDIRECT_CALL, Kind.RETURN}
CALLS = {Kind.CALL, Kind.INDIRECT_CALL}
TRAPS = {Kind.EXCEPTION, Kind.INTERRUPT}


class Step(NamedTuple):
    """An instruction that retired, several plain ones, or a trap, which has no size."""

    pc: int
    size: int
    kind: Kind
    cause: int = 0


def step_of(pc: int, word: int, xlen: int) -> Step:
    links, kind = (1, 5), Kind.PLAIN
    is_short = word & 3 != 3
    major = word & (0xE003 if is_short else 0x7F)
    if major in (0x63, 0xC001, 0xE001):
        kind = Kind.BRANCH
    elif major in (0x6F, 0xA001) or (major == 0x2001 and xlen == 32):
        is_call = word >> 7 & 31 in links if major == 0x6F else major == 0x2001
        kind = Kind.CALL if is_call else Kind.JUMP
    elif major == 0x67 or (major == 0x8002 and word & 0x7C == 0 and word >> 7 & 31):
        link = word >> 12 & 1 if is_short else word >> 7 & 31
        base = word >> (7 if is_short else 15) & 31
        kind = Kind.RETURN if base in links else Kind.INDIRECT_JUMP
        kind = Kind.INDIRECT_CALL if link in links else kind
    elif word in (0x30200073, 0x10200073):  # mret, sret
        kind = Kind.INDIRECT_JUMP
    return Step(pc, 2 if is_short else 4, kind)


def with_next(steps: Iterable[Step]) -> Iterator[tuple[Step, Step]]:
    """The last step only says where the one before it went."""
    rest = iter(steps)
    step = next(rest)
    for following in rest:
        yield step, following
        step = following


@dataclass
class NTrace:
    history: bool = True  # HTM, else BTM
    call_depth: int = 0  # for implicit returns
    sifive: bool = False  # RCODE 8 and 9, and timestamps as an XOR
    sync_period: int = 64
    source: int = 0
    source_bits: int = 0
    ticks_per_byte: int = 0  # of code that retired; 0 for no timestamps

    def message(self, code: int, fixed: list[tuple[int, int]], *fields: int) -> bytes:
        """`fixed` has the value and width of each fixed field."""
        data = bytearray([code << 2])
        head = width = 0
        for value, bits in (self.source, self.source_bits), *fixed:
            head |= value << width
            width += bits
        for field in fields:
            value, left = head | field << width, width + max(field.bit_length(), 1)
            head = width = 0
            while left > 6:
                data.append((value & 63) << 2)
                value >>= 6
                left -= 6
            data.append(value << 2 | 1)
        data[-1] |= 3
        return bytes(data)

    def encode(self, steps: Iterable[Step]) -> Iterator[bytes]:
        count = time = stamped = sent = 0
        history, address = 1, None
        calls: list[int] = []

        def send(code: int, fixed: list[tuple[int, int]], *fields: int) -> bytes:
            nonlocal stamped, sent
            is_sync = code in (9, 11, 12, 29)
            stamp = time if is_sync else time ^ stamped if self.sifive else time - stamped
            stamped, sent = time, 0 if is_sync else sent + 1
            if is_sync:
                calls.clear()
            return self.message(code, fixed, *fields, *([stamp] if self.ticks_per_byte else []))

        for (pc, size, kind, _), following in with_next(steps):
            if address is None:
                address = pc
                yield send(9, [(3, 4)], 0, pc >> 1)
            count += size >> 1
            time += size * self.ticks_per_byte
            target, syncs = following.pc, sent >= self.sync_period
            if kind in CALLS and self.call_depth:
                calls[:] = [*calls, pc + size][-self.call_depth :]
            if kind is Kind.BRANCH and self.history:
                history = history << 1 | (target != pc + size)
                if history >> 31:
                    run = {1 << 31: 8, (1 << 32) - 1: 9}.get(history) if self.sifive else None
                    yield send(27, [(run or 1, 4)], 31 if run else history)
                    history = 1
            elif kind is Kind.BRANCH and target != pc + size:
                address = target if syncs else address
                yield send(11, [(2, 4)], count, target >> 1) if syncs else send(3, [], count)
                count = 0
            elif kind is Kind.RETURN and calls and calls.pop() == target:
                continue
            elif kind in INDIRECT or kind in TRAPS:
                fixed = [({Kind.EXCEPTION: 2, Kind.INTERRUPT: 3}.get(kind, 0), 2)]
                bits = [history] if history > 1 else []
                if syncs:
                    yield send(29 if bits else 12, [(2, 4), *fixed], count, target >> 1, *bits)
                else:
                    yield send(28 if bits else 4, fixed, count, (target ^ address) >> 1, *bits)
                count, history, address = 0, 1, target
        yield send(33, [(4, 4), (history > 1, 2)], count, *([history] if history > 1 else []))


@dataclass
class ETrace:
    address_bits: int = 32
    framing: str = "reference"
    lsb: int = 1
    context_bits: int = 0
    full_addresses: bool = False
    sync_period: int = 64
    source: int = 0
    source_bits: int = 0
    ticks_per_byte: int = 0  # of code that retired; 0 for no timestamps, else they have two bytes
    packets: int = 0
    time: int = 0

    def packet(self, *fields: tuple[int, int]) -> bytes:
        """Each field is a value and its width."""
        payload = width = 0
        for value, bits in fields:
            payload |= (value & ((1 << bits) - 1)) << width
            width += bits
        payload -= payload >> (width - 1) << width  # so that equal top bits fall away
        width = (payload if payload >= 0 else ~payload).bit_length() + 1
        self.packets += 1
        if self.framing == "esp32":
            length = 3 + (width + 7) // 8
            whole = payload << 24 | (self.packets & 0xFFFF) << 8 | length
            return whole.to_bytes(length, "little", signed=True)
        length = (self.source_bits % 8 + width + 7) // 8
        header = length | (0x40 if self.framing == "reference" else 0)
        if self.ticks_per_byte:
            payload, header, length = payload << 16 | self.time & 0xFFFF, header | 0x80, length + 2
        whole = (payload << self.source_bits | self.source) << 8 | header
        return whole.to_bytes(1 + self.source_bits // 8 + length, "little", signed=True)

    def support(self, status: int, options: int = 0) -> bytes:
        head = (15, 4), (status != 1, 1)
        if self.framing == "esp32":
            return self.packet(*head, (status, 2))
        return self.packet(*head, (0, 1), (status, 2), (options | self.full_addresses << 2, 5))

    def start(self, pc: int, is_taken: bool = False, trap: Step | None = None) -> bytes:
        """A start packet, or a trap packet with the address of the trap or of its handler."""
        is_esp32 = self.framing == "esp32"
        state = (not is_taken, 1), (3, 1 if is_esp32 else 2), (0, self.context_bits)
        address = pc >> self.lsb, self.address_bits - self.lsb
        if not trap:
            return self.packet((3, 4), *state, address)
        is_interrupt = trap.kind is Kind.INTERRUPT
        cause = (trap.cause, 5), (is_interrupt, 1), (pc != trap.pc, 0 if is_esp32 else 1)
        value = 0, 0 if is_interrupt else self.address_bits
        return self.packet((7, 4), *state, *cause, address, value)

    def progress(self, bits: int, count: int, sent: int, is_after_jump: bool = False) -> bytes:
        head = [(1, 2), (count, 5), (bits, (1 << count.bit_length()) - 1)] if count else [(2, 2)]
        width = self.address_bits - self.lsb
        top = sent >> self.lsb >> (width - 1) & 1
        return self.packet(*head, (sent >> self.lsb, width), (top, 1), (-(top ^ is_after_jump), 2))

    def encode(self, steps: Iterable[Step]) -> Iterator[bytes]:
        """A handler's first instruction must retire: traps back to back are not encoded."""
        is_full = self.full_addresses or self.framing == "esp32"
        bits = count = address = 0
        trap, needs_start, has_jumped, is_reported = None, True, False, True
        yield self.support(0)
        synced, last = self.packets, None
        for step, following in with_next(steps):
            pc, size, kind, _ = step
            if kind in TRAPS:
                trap = step
                if has_jumped and self.framing != "esp32":  # where to, no other packet tells
                    yield self.start(pc, trap=step)
                    trap, needs_start = None, True
                continue
            self.time += size * self.ticks_per_byte
            is_taken = kind is Kind.BRANCH and following.pc != pc + size
            if kind is Kind.BRANCH:
                bits |= (not is_taken) << count
                count += 1
            is_due = self.packets - synced >= self.sync_period
            is_last = following.kind in TRAPS
            is_reported, last = True, pc
            if trap or needs_start:
                yield self.start(pc, is_taken, trap)
                bits = count = 0
                trap, needs_start, synced, address = None, False, self.packets, pc
            elif has_jumped or is_last or (is_due and count):
                is_after_jump = has_jumped and (is_last or is_due)
                yield self.progress(bits, count, pc - (0 if is_full else address), is_after_jump)
                bits = count = 0
                needs_start, address = is_due, pc
            else:
                is_reported = False
                if count == 31:
                    yield self.packet((1, 2), (0, 5), (bits, 31))
                    bits = count = 0
            has_jumped = kind in INDIRECT
        if not is_reported and last is not None:
            yield self.progress(bits, count, last - (0 if is_full else address))
        yield self.support(1)

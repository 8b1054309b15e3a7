"""Writes ETMv4 as a trace unit would, from a simulator's run and llvm-objdump's listing."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

CONDITION = "(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
SUFFIX = rf"\.?{CONDITION}(\.[wn])?"
DIRECT = re.compile(rf"(bl?{SUFFIX}|[ct]bn?z|isb)(\s|$)|blx\s+0x")
INDIRECT = re.compile(
    rf"(bl?[rx]|e?ret|tb[bh]){SUFFIX}(\s|$)|(pop|ldm).*pc}}|(ldr|mov|add)\S*\s+pc,"
)
CALL = re.compile(rf"bl[rx]?{CONDITION}\s")


@dataclass(frozen=True)
class Instruction:
    end: int
    is_branch: bool  # a trace unit counts `isb` as one that is taken
    is_indirect: bool
    is_call: bool
    is_barrier: bool
    target: int | None  # of a direct branch


def read_code(elf: Path) -> dict[int, Instruction]:
    words: list[str | Path] = ["llvm-objdump", "-d", elf]
    listing = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    code = {}
    for address, opcode, text in re.findall(
        r"^ *(\w+): +([0-9a-f ]+)\t(.*)", listing, re.MULTILINE
    ):
        pc = int(address, 16)
        is_direct = bool(DIRECT.match(text))
        is_indirect = not is_direct and bool(INDIRECT.match(text))
        end = pc + len(bytes.fromhex(opcode))
        target = re.search(r"0x\w+(?= <)", text) if is_direct else None
        code[pc] = Instruction(
            end,
            is_direct or is_indirect,
            is_indirect,
            is_call=bool(CALL.match(text)),
            is_barrier=text.startswith("isb"),
            target=int(target[0], 16) if target else None,
        )
    return code


class Etm4Writer:
    """For Thumb code on a Cortex-M, or else for AArch64."""

    def __init__(self, is_thumb: bool, has_return_stack: bool = False, period: int = 1024) -> None:
        self.is_thumb = is_thumb
        self.has_return_stack = has_return_stack
        self.period = period  # of syncs, in bytes
        self.bytes = bytearray()
        self.atoms: list[bool] = []
        self.returns: list[int] = []
        self.last_address = 0
        self.last_sync = 0

    def flush(self) -> bytes:
        self.put()
        return bytes(self.bytes)

    def put(self, *packet: int) -> None:
        """Appends the waiting atoms, and then these bytes."""
        atoms = self.atoms
        while atoms:
            taken = min([*atoms, False].index(False), len(atoms) - 1, 23)
            if taken >= 3:
                count, header = taken + 1, (0xC0 if atoms[taken] else 0xE0) | taken - 3
            else:
                count = min(len(atoms), 3)
                header = (0xF6, 0xD8, 0xF8)[count - 1] | sum(atoms[i] << i for i in range(count))
            self.bytes.append(header)
            del atoms[:count]
        self.bytes.extend(packet)

    def long_address(self, address: int) -> list[int]:
        self.last_address = address
        if self.is_thumb:
            return [address >> 1 & 0x7F, *(address >> 8).to_bytes(3, "little")]
        return [address >> 2 & 0x7F, address >> 9 & 0x7F, *(address >> 16).to_bytes(6, "little")]

    def address(self, address: int) -> None:
        shift = 1 if self.is_thumb else 2
        changed, low = (address ^ self.last_address) >> shift, address >> shift
        self.last_address = address
        if changed >> 15:
            self.put(0x9B if self.is_thumb else 0x9D, *self.long_address(address))
        elif changed >> 7:
            self.put(0x97 - shift, low & 0x7F | 0x80, low >> 7 & 0xFF)
        else:
            self.put(0x97 - shift, low & 0x7F)

    def sync(self, address: int, turns_on: bool = False, info: bytes = b"\0") -> None:
        self.put(*bytes(11), 0x80, 0x01, *info, *[0x04] * turns_on)
        if self.is_thumb:
            self.put(0x83, *self.long_address(address), 0x00)
        else:
            self.put(0x85, *self.long_address(address), 0x30)
        self.last_sync = len(self.bytes)
        self.returns.clear()

    def step(self, instruction: Instruction, after: int) -> None:
        """An instruction ran, and the run goes on at `after`. Only branches matter."""
        if not instruction.is_branch:
            return
        is_taken = after != instruction.end or instruction.is_barrier
        self.atoms.append(is_taken)
        if is_taken and instruction.is_call and self.has_return_stack:
            self.returns = [*self.returns[-14:], instruction.end]
        if is_taken and instruction.is_indirect:
            if self.returns and self.returns[-1] == after:
                self.returns.pop()
            else:
                self.address(after)
        if len(self.atoms) >= 24:
            self.put()
        if len(self.bytes) - self.last_sync >= self.period:
            self.sync(after)

    def leave_handler(self, after: int | None) -> None:
        """A Cortex-M's return from an exception. It has no address if another follows at once."""
        self.atoms.append(True)
        self.put(0x07)
        if after is not None:
            self.address(after)

    def exception(self, number: int, resumes_at: int, handler: int) -> None:
        """`number` is the slot in a Cortex-M's vector table."""
        code = number if number < 24 else 0x200 + number - 16
        low = (code & 31) << 1 | 1
        self.put(0x06, *([low | 0x80, code >> 5] if code >> 5 else [low]))
        self.address(resumes_at)
        self.address(handler)

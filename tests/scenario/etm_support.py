"""Writes a simulator's run as ETMv3, PTM or ETMv4, and packs streams into frames and snapshots."""

import sys

from event_lines import ReaderScenario
from firmware import FirmwareScenario
from support import ROOT

sys.path.append(str(ROOT / "bench"))
from etm_writer import Etm4Writer, read_code

__all__ = ["Etm3Writer", "Etm4Writer", "EtmScenario", "PtmWriter", "in_frames", "read_code"]

TAIL_CHAIN = 0xFFFFFFFE  # stands for a return address
V3_SYNC = bytes(5) + b"\x80"


class Etm3Writer:
    """For a Cortex-M. Each instruction has an atom."""

    def __init__(self):
        self.bytes, self.last_sync = bytearray(), 0

    def flush(self):
        return bytes(self.bytes)

    def sync(self, address, turns_on=False):
        self.bytes += V3_SYNC + bytes([0x08, 0x21 if turns_on else 0x01])
        self.bytes += (address | 1).to_bytes(4, "little")
        self.last_sync = len(self.bytes)

    def address(self, address, *exception):
        self.bytes += bytes(0x80 | (address | 1) >> shift & 0x7F for shift in (0, 7, 14, 21))
        self.bytes += bytes([0x10 | address >> 28 | (0x40 if exception else 0), *exception])

    def step(self, instruction, after):
        is_taken = after != instruction.end or instruction.is_barrier
        self.bytes.append(0xC0 if instruction.is_branch and not is_taken else 0x84)
        if is_taken and instruction.is_indirect:
            self.address(after)
        if len(self.bytes) - self.last_sync >= 1024:
            self.sync(after)

    def leave_handler(self, after):
        self.bytes += b"\x84\x76"
        if after is not None:
            self.address(after)

    def exception(self, number, _resumes_at, handler):
        code = {3: 19, 11: 11, 14: 14, 15: 15}[number]
        self.address(handler, *([code << 1] if code < 16 else [0x80 | code % 16 << 1, code >> 4]))


class PtmWriter:
    """For A32 code. A taken indirect branch has an address in place of an atom."""

    def __init__(self, has_return_stack):
        self.bytes, self.returns, self.has_return_stack = bytearray(), [], has_return_stack

    def flush(self):
        return bytes(self.bytes)

    def sync(self, address, turns_on=False):
        self.bytes += V3_SYNC + b"\x08" + address.to_bytes(4, "little")
        self.bytes.append(0x21 if turns_on else 0x01)

    def step(self, instruction, after):
        is_taken = after != instruction.end
        is_predicted = is_taken and instruction.is_indirect and self.returns[-1:] == [after]
        if is_predicted:
            self.returns.pop()
        if is_taken and instruction.is_indirect and not is_predicted:
            self.bytes += bytes(0x80 | (after | 2) >> shift & 0x7F for shift in (1, 8, 15, 22))
            self.bytes.append(0x08 | after >> 29)
        elif instruction.is_branch:
            self.bytes.append(0x84 if is_taken else 0x86)
        if is_taken and instruction.is_call and self.has_return_stack:
            self.returns.append(instruction.end)


def in_frames(streams, sync_every=0):
    """The sources, by ID, take turns: each frame names one and has 14 of its bytes."""
    frames = []
    for start in range(0, max(map(len, streams.values())), 14):
        for source, stream in streams.items():
            if data := stream[start : start + 14]:
                frame = bytearray([source << 1 | 1, *data.ljust(14, b"\0"), 0])
                for pair in range(1, 8):
                    frame[15] |= (frame[2 * pair] & 1) << pair
                    frame[2 * pair] &= 0xFE
                is_due = sync_every and len(frames) % sync_every == 0
                frames.append(b"\xff\xff\xff\x7f" + frame if is_due else frame)
    return b"".join(frames)


class EtmScenario(FirmwareScenario, ReaderScenario):
    def setUp(self):
        super().setUp()
        self.need("llvm-objdump")

    def pcs(self, *arguments, hart=0):
        return [
            int(event["pc"], 16)
            for event in self.events(*arguments)
            if event["kind"] == "instruction" and event["hart"] == hart
        ]

    def gaps(self, *arguments):
        return [event["text"] for event in self.events(*arguments) if event["kind"] == "gap"]

    def encode(self, writer, elf, log):
        """The run in a log of QEMU's. That does not say which way a branch went just before an
        interrupt; here it is taken."""
        code, last, trap = read_code(elf), None, None
        calls = None  # that are open in a handler
        for event in self.events(elf, log):
            if event["kind"] == "trap":
                trap = event
            if event["kind"] != "instruction" or "unretired" in event["flags"]:
                continue
            pc = int(event["pc"], 16)
            leaves = calls == 0 and last.is_indirect and not last.is_call
            if not last:
                writer.sync(pc, turns_on=True)
            elif leaves:
                writer.leave_handler(None if trap else pc)
                calls = None
            else:
                writer.step(last, (last.target or last.end) if trap else pc)
                if calls is not None:
                    calls += 1 if last.is_call else -last.is_indirect
            if trap:
                resumes_at = TAIL_CHAIN if leaves else last.target or last.end
                writer.exception(int(trap["value"], 16), resumes_at, pc)
                calls = 0
            last, trap = code[pc], None
        return writer.flush()

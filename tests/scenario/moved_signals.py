"""Moves the timer's signals in a QEMU log of a generated program to chosen places.

A real timer seldom hits the few places where a signal is hard to tell from a transfer.
"""

import re
from typing import NamedTuple

BLOCK = re.compile(
    r"^(?P<listing>-+\nIN:.*\n(?:.+\n)+\n)?(?P<run>Trace \d+: (?P<host>\w+) .*\] ?(?P<name>.*)\n"
    r"(?:(?!Trace|Stopped|-----).*\n)*)(?P<stopped>Stopped.*\n)?",
    re.MULTILINE,
)
STACK_POINTER = re.compile(r"((?:x2/sp +|RSP=|R13=| SP=))([0-9a-f]+)")
SIGNAL_FRAME = 0x1300  # bytes


class Block(NamedTuple):
    host: str
    function: str
    text: str


class Log:
    def __init__(self, text):
        self.listings, self.blocks, self.tick = {}, [], None
        tick, depth = [], 0
        for found in BLOCK.finditer(text):
            if found["listing"]:
                self.listings[found["host"]] = found["listing"]
            if found["stopped"]:
                continue
            block = Block(found["host"], found["name"], found["run"])
            # The handler is one block, and so is the code that it returns to.
            depth += block.function == "on_tick"
            if depth == 0:
                self.blocks.append(block)
                continue
            tick.append(block)
            depth -= block.function != "on_tick"
            if depth == 0:
                self.tick, tick = self.tick or (tick if len(tick) == 2 else None), []

    def transfers(self):
        """The index of the block at which each step between two functions first arrives."""
        first = {}
        for index, (a, b) in enumerate(zip(self.blocks, self.blocks[1:], strict=False), 1):
            if a.function != b.function:
                first.setdefault((a.host, b.host), index)
        return sorted(first.values())

    def tick_before(self, block):
        shown = STACK_POINTER.search(block.text)
        below = f"{int(shown[2], 16) - SIGNAL_FRAME:0{len(shown[2])}x}" if shown else ""
        return [b._replace(text=STACK_POINTER.sub(rf"\g<1>{below}", b.text)) for b in self.tick]

    def with_ticks(self, *indexes):
        blocks, unlisted = list(self.blocks), dict(self.listings)
        for index in sorted(indexes, reverse=True):
            blocks[index:index] = self.tick_before(self.blocks[index])
        return "".join(unlisted.pop(block.host, "") + block.text for block in blocks)

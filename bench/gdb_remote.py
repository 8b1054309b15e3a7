"""GDB's side of the remote protocol, for tests and benchmarks that ask more than GDB would."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def frame(contents: str) -> bytes:
    return b"$%s#%02x" % (contents.encode(), sum(contents.encode()) % 256)


class Remote:
    """A running `tracegloss replay`. It has read the whole trace when this is made."""

    def __init__(self, *command: str | Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        self.received = b""
        self.console = ""
        self.ask("QStartNoAckMode")

    def close(self) -> tuple[int, str]:
        """The exit status and the messages."""
        errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode, errors.decode()

    def _reply(self) -> str:
        assert self.process.stdout
        while b"#" not in self.received[:-2]:
            more = os.read(self.process.stdout.fileno(), 65536)
            if not more:
                raise EOFError(self.close())
            self.received += more
        packet, rest = self.received.split(b"#", 1)
        self.received = rest[2:]
        return packet.split(b"$", 1)[1].decode()

    def ask(self, request: str) -> str:
        assert self.process.stdin
        self.process.stdin.write(frame(request))
        self.process.stdin.flush()
        reply = self._reply()
        if reply.startswith("O") and reply != "OK":
            self.console = bytes.fromhex(reply[1:]).decode()
            return self._reply()
        return reply

    def monitor(self, command: str) -> str:
        self.ask("qRcmd," + command.encode().hex())
        return self.console

    def rv32_registers(self) -> list[int | None]:
        """x0 to x31, the PC, and f0 to f31."""
        digits = self.ask("g")
        words = [digits[at : at + 8] for at in range(0, 264, 8)]
        words += [digits[at : at + 16] for at in range(264, 776, 16)]
        return [None if "x" in w else int.from_bytes(bytes.fromhex(w), "little") for w in words]

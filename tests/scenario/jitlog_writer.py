"""Writes small JIT logs, record by record, as PyPy does."""

import struct

OPS = [
    "label",
    "jump",
    "finish",
    "increment_debug_counter",
    "guard_true",
    "guard_class",
    "int_add",
    "float_mul",
    "gc_load_i",
    "getfield_gc_i",
    "call_i",
    "cond_call",
    "call_assembler_r",
    "new_with_vtable",
    "enter_portal_frame",
    "leave_portal_frame",
]
STAGE_MARKS = {"noopt": 0x17, "opt": 0x18, "asm": 0x19}
PYPY_FIELDS = b"\x05\x00\x01s\x02i\x08s\x04i\x10s"


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack("<I", len(data)) + data


class Rest(str):
    """A name that is written as what follows the field's prefix; None is the prefix alone."""


def name_field(value):
    if value is None:
        return b"\xef"
    return (b"\x00" if isinstance(value, Rest) else b"\xff") + string(value)


def number_field(value):
    return b"\x00" + struct.pack("<q", value)


class Log:
    def __init__(self, version=4, word_size=8, machine="x86_64"):
        self.version, self.word_size, self.machine = version, word_size, machine
        self.records = []
        self.header()

    def __bytes__(self):
        return b"".join(self.records)

    def word(self, value):
        return value.to_bytes(self.word_size, "little")

    def add(self, mark, *fields):
        self.records.append(bytes([mark]) + b"".join(fields))
        return self

    def header(self, ops=OPS):
        self.ops = ops
        self.add(0x1E, struct.pack("<H?", self.version, self.word_size == 4), string(self.machine))
        table = (struct.pack("<H", number) + string(name) for number, name in enumerate(ops))
        return self.add(0x12, struct.pack("<H", len(ops)), *table)

    def start(self, id, type="loop", driver=""):
        self.id = id
        driver = string(driver) if self.version >= 2 else b""
        return self.add(0x1B, self.word(id), string(type), self.word(0), driver)

    def stage(self, name, inputs="i0"):
        self.add(STAGE_MARKS[name], self.word(self.id))
        return self.add(0x11, string(inputs)).add(0x1D, PYPY_FIELDS)

    def op(self, name, text="?", descr=None, fail=""):
        return self.add(
            0x13 if descr is None else 0x14,
            struct.pack("<H", self.ops.index(name)),
            string(text),
            b"" if descr is None else self.word(descr),
            string(fail) if self.version >= 2 else b"",
        )

    def at(self, line, scope="f", offset=0, opcode="NOP", file="prog.py"):
        fields = number_field(line), name_field(scope), number_field(offset), name_field(opcode)
        return self.add(0x1F, name_field(file), *fields)

    def prefix(self, field, text):
        return self.add(0x20, bytes([field]), string(text))

    def code(self, offset, data):
        return self.add(0x16, struct.pack("<H", offset % 65536), string(data))

    def addresses(self, start):
        return self.add(0x15, self.word(start), self.word(start + 0x100))

    def count(self, kind, number, count):
        return self.add(0x1C, self.word(number), kind.encode(), struct.pack("<Q", count))

    def source(self, file, lines, length=lambda text: len(text.encode())):
        self.add(0x22, string(file), struct.pack("<H", len(lines)))
        for number, line in lines.items():
            text = line.lstrip()
            head = struct.pack("<HBI", number, len(line) - len(text), length(text))
            self.records.append(head + text.encode())
        return self

    def compiled(self, address, steps):
        """The opt and asm stages. A step is a line number, or the arguments of `op`."""
        self.stage("opt")
        for step in steps:
            self.at(step) if isinstance(step, int) else self.op(*step)
        self.stage("asm").addresses(address).op("increment_debug_counter", "?,1")
        for step in steps:
            if not isinstance(step, int):
                self.op(*step)
                if step[0] == "label":
                    self.op("increment_debug_counter", "?,1")
        return self

    def loop(self, id, address, steps):
        return self.start(id).compiled(address, steps)

    def bridge(self, id, address, guard, steps):
        self.start(id, "bridge", "pypyjit").compiled(address, steps)
        return self.add(0x1A, self.word(guard), self.word(address))


def guard(descr, name="guard_true", kind="ResumeGuardDescr"):
    return name, f"?,i0,<{kind}>", descr, "i0,-"


def label(descr):
    return "label", f"?,i0,TargetToken({descr})", descr


def jump(descr):
    return "jump", f"?,i0,TargetToken({descr})", descr


def call(target):
    return "call_i", f"i1,ConstClass({target}),i0,<Calli 8 i EF=4>", 0xCA


def sample(**options):
    """A loop of 1000 iterations. Line 3 leaves it 300 times, and that bridge's line 6 100 times."""
    allocation = "new_with_vtable", "p2,<SizeDescr 16>", 0x5D
    first = [label(0x10), 2, call("once"), guard(0xA0)]
    body = [label(0x20), 2, call("lookup"), 3, guard(0xA1), 4, allocation, allocation, jump(0x20)]
    log = Log(**options).loop(1, 0x1000, first + body)
    log.bridge(2, 0x2000, 0xA1, [6, guard(0xB0), 7, call("upper"), jump(0x20)])
    log.bridge(3, 0x3000, 0xB0, [8, ("float_mul", "f1,f0,2.500000"), jump(0x20)])
    log.count("e", 1, 5).count("l", 0x10, 5).count("l", 0x20, 1000)
    return log.count("b", 0xA1, 300).count("b", 0xB0, 100)

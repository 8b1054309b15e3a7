"""Writes small ELF files with DWARF 4, for cases that no compiler produces on demand."""

import struct

CODE = 0x1000

TAGS = {"unit": 0x11, "function": 0x2E, "inlined": 0x1D, "block": 0x0B}
# Each with its number and form: a string, an address, four bytes, or a reference.
ATTRIBUTES = {
    "name": (0x03, 0x08),
    "lines": (0x10, 0x06),
    "low": (0x11, 0x01),
    "size": (0x12, 0x06),
    "origin": (0x31, 0x13),
    "call_file": (0x58, 0x06),
    "call_line": (0x59, 0x06),
    "unheard_of": (0x04, 0x7F),
    # With GNU's numbers, which take two bytes.
    "name_in_supplement": (0x03, 0xA1, 0x3E),
    "dwo_name": (0xB0, 0x42, 0x08),
    "dwo_id": (0xB1, 0x42, 0x06),
}


class Dwarf:
    """Units whose code has one line for each four bytes."""

    def __init__(self):
        self.info, self.abbreviations, self.lines = bytearray(), bytearray(), bytearray()

    def begin_unit(self, path, low, size, version=4, first_line=1, **more):
        self.codes = {}
        self.unit = bytearray(struct.pack("<HIB", version, len(self.abbreviations), 4))
        self.add(
            "unit", children=True, name=path, low=low, size=size, lines=len(self.lines), **more
        )
        header = struct.pack("<BBBbBB", 1, 1, 1, 0, 10, 13)
        header += bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]) + b"\0" + path.encode() + b"\0" * 5
        program = b"\0\5\2" + struct.pack("<I", low) + bytes([3, first_line - 1, 1])
        program += bytes([13 + 4 * 10 + 1]) * (size // 4 - 1) + b"\2\4\0\1\1"
        body = struct.pack("<HI", 4, len(header)) + header + program
        self.lines += struct.pack("<I", len(body)) + body

    def next_offset(self):
        return 4 + len(self.unit)

    def add(self, tag, children=False, **attributes):
        """Appends an entry and returns what refers to it."""
        offset = self.next_offset()
        shape = (tag, children, *attributes)
        if shape not in self.codes:
            self.codes[shape] = len(self.codes) + 1
            self.abbreviations += bytes([self.codes[shape], TAGS[tag], children])
            self.abbreviations += b"".join(bytes(ATTRIBUTES[name]) for name in attributes) + b"\0\0"
        self.unit.append(self.codes[shape])
        for value in attributes.values():
            is_text = isinstance(value, str)
            self.unit += value.encode() + b"\0" if is_text else struct.pack("<I", value)
        return offset

    def end_children(self):
        self.unit.append(0)

    def end_unit(self):
        self.end_children()
        self.info += struct.pack("<I", len(self.unit)) + self.unit
        self.abbreviations.append(0)

    def sections(self):
        return {
            ".debug_info": self.info,
            ".debug_abbrev": self.abbreviations,
            ".debug_line": self.lines,
        }


def elf(symbols, sections=None, start=CODE, size=0x100, kind=2):
    """A 32-bit RISC-V file. A symbol is (name, address, size), and a label if its size is 0."""
    strings, table = bytearray(1), bytearray(16)
    for name, address, length in symbols:
        info = 0x12 if length else 0x10
        table += struct.pack("<IIIBBH", len(strings), address, length, info, 0, 1)
        strings += name.encode() + b"\0"
    # Name, type, flags, address, link and contents.
    parts = [(".text", 1, 6, start, 0, bytes(size)), (".symtab", 2, 0, 0, 3, table)]
    parts += [(".strtab", 3, 0, 0, 0, strings)]
    parts += [(name, 1, 0, 0, 0, contents) for name, contents in (sections or {}).items()]
    names = b"\0" + b"".join(part[0].encode() + b"\0" for part in parts)
    parts += [("", 3, 0, 0, 0, names)]
    body, headers = bytearray(), bytearray(40)
    for name, section_type, flags, address, link, contents in parts:
        place = (address, 52 + len(body), len(contents))
        name_offset = names.index(name.encode() + b"\0")
        headers += struct.pack("<10I", name_offset, section_type, flags, *place, link, 0, 1, 0)
        body += contents
    fields = (kind, 243, 1, start, 0, 52 + len(body), 0, 52, 0, 0, 40, len(parts) + 1, len(parts))
    return b"\x7fELF\1\1\1" + bytes(9) + struct.pack("<HHIIIIIHHHHHH", *fields) + body + headers

"""Writes FAIL* traces, field by field."""

import struct

READ, WRITE = 1, 2


def varint(value):
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def number(field, value):
    return b"" if value is None else varint(field << 3) + varint(value)


def sized(field, contents):
    return varint(field << 3 | 2) + varint(len(contents)) + contents


def group(field, contents):
    return varint(field << 3 | 3) + contents + varint(field << 3 | 4)


def extension(data=None, registers=(), stack=()):
    """Each register is an id, a value and the word that it points to."""
    parts = [number(5, data)]
    parts += [group(6, number(1, i) + number(2, v) + number(3, word)) for i, v, word in registers]
    parts += [group(7, number(1, word)) for word in stack]
    return sized(5, b"".join(parts))


def instruction(ip, delta=None):
    return number(1, ip) + number(6, delta)


def access(ip, kind, address, width, delta=None, extended=b""):
    fields = number(1, ip) + number(2, address) + number(3, width) + number(4, kind)
    return fields + extended + number(6, delta)


def framed(messages):
    return b"".join(struct.pack(">I", len(message)) + message for message in messages)


def unframed(messages):
    return b"".join(group(1, message) for message in messages)

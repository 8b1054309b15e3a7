"""The .tgt format: files that are written here by docs/tgt-format.md alone, and one that was stored
by the first release to have it."""

import json
import struct
import zlib

from profiles import ProfileScenario
from support import DATA

DONE, CUT, FAULT, LOAD, STORE, SAVE, RESTORE, SELECT = range(8)
BLOCK, HART_START, HART_END, IMAGE, TRAP, END, RESET = range(16, 23)
NOP, RET = bytes.fromhex("13000000"), bytes.fromhex("67800000")


def numbers(*values):
    result = bytearray()
    for value in values:
        while value >= 0x80:
            result.append(value & 0x7F | 0x80)
            value >>= 7
        result.append(value)
    return bytes(result)


def record(code, *fields, hits=0, rest=b""):
    body = numbers(*fields) + rest
    return numbers(2 * hits + 1, code, *[len(body)] * (16 <= code < 32)) + body


def block(pc, *instructions):
    rest = bytes(map(len, instructions)) + b"".join(instructions)
    return record(BLOCK, pc, 0, 16, len(instructions), rest=rest)


def enter(number, hits=0):
    return record(31 + number, hits=hits)


def file_of(*chunks, flags=0, version=1):
    """Each chunk is one raw block of the Zstandard frame."""
    header = b"\x89TGT\r\n\x1a\n" + struct.pack("<HHHBB", version, flags, 243, 4, 0)
    result = header + struct.pack("<I", zlib.crc32(header))
    for index, records in enumerate(chunks):
        data = b"" if index else bytes.fromhex("28b52ffd0058")
        data += struct.pack("<I", len(records) << 3)[:3] + records
        size = struct.pack("<I", len(data))
        result += size + struct.pack("<I", zlib.crc32(size + data)) + data
    return result


START = block(0x100, NOP, NOP) + block(0x200, NOP) + block(0x300, NOP, NOP, RET) + record(SELECT, 0)
FINISH = record(HART_END, 0) + record(END, 0, 0)
ONE, TWO, THREE = [0x100, 0x104], [0x200], [0x300, 0x304, 0x308]


class Records(ProfileScenario):
    def events(self, contents, **options):
        done = self.tracegloss("dump", "-f", "jsonl", self.write("t.tgt", contents), **options)
        self.said = done.stderr.decode()
        return [json.loads(line) for line in done.stdout.splitlines()]

    def pcs(self, contents, **options):
        events = self.events(contents, **options)
        return [int(event["pc"], 16) for event in events if event["kind"] == "instruction"]

    def test_the_example_of_the_manual(self):
        path = bytes.fromhex("01 20  01 21  01 20  07 00")
        self.assertEqual(self.pcs(file_of(START + path + FINISH)), 3 * (ONE + TWO))
        self.assertEqual(self.said, "")

    def test_the_other_successor(self):
        path = enter(1) + enter(2) + enter(1) + enter(3) + enter(1) + numbers(0) + numbers(2 * 1)
        expected = ONE + TWO + ONE + THREE + ONE + TWO + ONE + THREE
        self.assertEqual(self.pcs(file_of(START + path + FINISH)), expected)

    def test_cuts_and_harts(self):
        path = enter(3) + record(SELECT, 9) + enter(1) + record(CUT, 0) + enter(2) + record(DONE)
        path += record(SELECT, 0) + record(FAULT, 2) + enter(1) + record(CUT, 1)
        events = self.events(file_of(START, path, FINISH))
        found = [(event["hart"], int(event["pc"], 16)) for event in events]
        self.assertEqual(found, [(9, 0x200), (0, 0x300), (0, 0x304), (0, 0x100)])

    def test_accesses_are_differences(self):
        path = enter(3) + record(STORE, 1, 8 + 2, 2 * 0x1000, 2 * 7) + record(LOAD, 2, 0, 2 * 5)
        path += enter(3) + record(STORE, 1, 8 + 2, 2 * 4 - 1, 2 * 1)
        events = self.events(file_of(START + path + FINISH, flags=2))
        found = [
            (event["kind"], event["pc"], event["address"], event["size"], event.get("value"))
            for event in events
            if event["kind"] != "instruction"
        ]
        expected = [
            ("store", "0x304", "0x1000", 4, "0x7"),
            ("load", "0x308", "0x5", 1, None),
            ("store", "0x304", "0xffc", 4, "0x8"),
        ]
        self.assertEqual(found, expected)
        self.assertEqual([event["kind"] for event in events].index("store"), 2)

    def test_traps_and_resets(self):
        path = enter(1) + record(TRAP, 2 + 4 + 32, 0x104, 5, 0, 4, rest=b"oops" + numbers(300))
        events = self.events(
            file_of(START + path + enter(2) + record(RESET, 1, 0) + FINISH, flags=4)
        )
        kinds = [event["kind"] for event in events]
        self.assertEqual(kinds, ["instruction", "instruction", "trap", "instruction", "restart"])
        self.assertLessEqual({"0x104", "oops"}, set(map(str, events[2].values())))

    def test_what_a_later_release_may_add(self):
        path = enter(1) + record(30, 1, 2, 3) + enter(2) + record(HART_END, 64, 99)
        self.assertEqual(self.pcs(file_of(START + path + record(END, 0, 0), flags=512)), ONE + TWO)
        self.assertRefused("version 2 .* later", "top", self.write("2.tgt", file_of(version=2)))

    def test_damage_gives_what_came_before_and_its_offset(self):
        first = START + enter(1) + record(DONE)
        whole, offset = file_of(first, enter(2), FINISH), len(file_of(first))
        for at in range(offset + 4, len(file_of(first, enter(2)))):
            damaged = whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
            self.assertEqual(self.pcs(damaged, status=2), ONE)
            self.assertIn(f"t.tgt: byte {offset}: this chunk is damaged", self.said)
        self.assertEqual(self.pcs(whole[: offset + 5]), ONE)
        self.assertIn(f"byte {offset}: the file is cut short", self.said)
        self.assertEqual(self.pcs(whole + whole, status=2), ONE + TWO)
        self.assertIn(f"byte {len(whole)}: other data follows", self.said)

    def test_records_that_make_no_sense(self):
        first = START + enter(1) + record(DONE)
        for bad in [
            enter(4),
            enter(2, hits=1),
            enter(2, hits=4096),
            numbers(0),
            record(CUT, 3),
            record(LOAD, 2, 0, 0),
            record(8),
            block(0x400),
            block(0x400, NOP)[:-1],
            record(HART_END, 0) + enter(1),
        ]:
            with self.subTest(bad.hex()):
                self.assertEqual(self.pcs(file_of(first, bad), status=2), ONE)
                self.assertIn(f"byte {len(file_of(first))}: a record", self.said)

    def test_long_loops_need_little_memory(self):
        self.cap(128)
        loop = block(0x400, bytes.fromhex("6f000000")) + 2 * enter(4) + 1000 * enter(4, hits=4095)
        recording = self.write("t.tgt", file_of(START + loop + FINISH))
        self.assertEqual(self.json("top", recording)["total"], 2 + 1000 * 4096)


class Stored(ProfileScenario):
    def test_version_1(self):
        files = DATA / "run" / "tasks-m3.elf", DATA / "run" / "version-1.tgt"
        totals = self.column("total", "--strict", *files)
        self.assertEqual((totals["job_a"], totals["job_b"]), (6084, 6252))
        self.assertEqual(self.json("top", *files)["total"], 14099)
        self.assertRegex(self.output("mem", "--at", "done", *files), "store  done = 0x00000001")
        self.assertSameInEveryMode("top", *files)
        # Another initial stack pointer: no opcode shows that, but the checksum does.
        elf = bytearray(files[0].read_bytes())
        elf[struct.unpack_from("<I", elf, struct.unpack_from("<I", elf, 28)[0] + 4)[0]] ^= 8
        self.assertRefused("build", "top", self.write("tasks-m3.elf", elf), files[1])

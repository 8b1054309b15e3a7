"""Input past each limit of docs/limits.md, under a cap on memory and processor time.

A limit that belongs to one reader or view may instead be tested with it, after `self.cap()`.
"""

import gzip
import json
import lzma
import os
import re
import struct
import subprocess
import zlib

import jitlog_writer
from dwarf_writer import CODE, Dwarf, elf
from fail_trace import varint
from support import Scenario, plain_build_only

STORE = "core {}: 3 0x00001000 (0x00a12023) mem 0x00002000 0x00000001\n"
CALL_TO_ITSELF = "core 0: 3 0x00001000 (0x000000ef)\n"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

READERS = ["annotate", "dump", "info", "top", "calls", "export -f folded", "report", "diff"]
READERS += ["mem", "replay", "faults"]
# One for each user of the stack engine.
STACK_VIEWS = ["top", "calls", "export -f chrome", "mem", "mem --at=0x2000", "dump --inside=g"]


def endless(head, filler=b"\0", window_log=17):
    """A zstd file of 2 MB that holds the head and then 64 GB of one byte."""
    raw = (len(head) << 3).to_bytes(3, "little") + head
    run = (128 << 10 << 3 | 2).to_bytes(3, "little") + filler
    return ZSTD_MAGIC + bytes([0, window_log - 10 << 3]) + raw + run * (1 << 19)


def xz_with_huge_dictionary(text):
    packed = bytearray(lzma.compress(text))
    packed[16] = 40  # 4 GB, in the first block's header, which its checksum follows
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    return bytes(packed)


def with_long_record(program, name, length):
    """Moves a section of an ELF64 file to its end, and lengthens the DWARF64 record that is in it.

    Returns the new file's beginning, and its size.
    """
    table, count, names_index = struct.unpack_from("<Q12xHH", program, 40)
    (names,) = struct.unpack_from("<Q", program, table + 64 * names_index + 24)
    for header in range(table, table + 64 * count, 64):
        name_offset, start, size = struct.unpack_from("<I20xQQ", program, header)
        if program.startswith(name + b"\0", names + name_offset):
            head = bytearray(program + program[start : start + size])
            struct.pack_into("<QQ", head, header + 24, len(program), 12 + length)
            struct.pack_into("<Q", head, len(program) + 4, length)
            return head, len(program) + 12 + length
    raise KeyError(name)


class Limit(Scenario):
    def setUp(self):
        super().setUp()
        self.elf = self.write("a.elf", elf([("f", CODE, 16), ("g", CODE + 16, 16)]))
        self.cap()

    def tracegloss(self, *arguments, **options):
        without_objdump = {**os.environ, "PATH": "/nowhere"}  # it would take some time
        return super().tracegloss(*arguments, **{"env": without_objdump, **options})

    def view(self, words, trace):
        return [*words.split(), self.elf, trace, *([trace] if words.startswith("diff") else [])]


class Size(Limit):
    def test_endless_line_in_every_command(self):
        trace = self.write("t.zst", endless(STORE.format(0).encode() * 20))
        for words in READERS:
            with self.subTest(words):
                self.assertRefused(":21: the line is longer .* 16 MB", *self.view(words, trace))

    def test_endless_zeros_as_every_other_kind_of_file(self):
        zeros = self.write("zeros", endless(b""))
        store = self.write("store", STORE.format(0))
        for cause, *arguments in [
            ("not a trace", "info", zeros),
            ("not .*JIT log", "jit", zeros),
            ("byte 0: ", "info", zeros, "--trace-format=fail"),
            ("limit of 16 MB", "compat", "annotate.py", self.elf, zeros),
            ("limit of 16 MB", "compat", "cyg-resolve.pl", self.elf, zeros),
            ("NUL bytes", "top", "--files-from", zeros),
            ("limit of 64 MB", "faults", store, "--memorymap", zeros),
        ]:
            with self.subTest(arguments):
                self.assertRefused(cause, *arguments)

    def test_files_that_are_read_whole(self):
        symbols = self.write("s", endless(b"\n71001004:\n(71001000)   dynamorio!f+0x4\n"))
        addresses = self.write("a", "71001004 70 1.00\n")
        self.cap(1024)
        self.assertRefused("256 MB", "top", symbols, addresses)
        files = ["-symbol-file", symbols, "-addr-file", addresses]
        self.assertRefused("256 MB", "compat", "extract-samples.pl", *files)

    @plain_build_only
    def test_list_of_files(self):
        self.cap(2304)
        self.assertRefused("1 GB", "top", "--files-from", self.write("list", endless(b"", b"\n")))

    def test_banner(self):
        row, stores = "-" * 1023 + "\n", STORE.format(0) * 20
        self.assertIn("spike", self.output("info", self.write("t", row * 8190 + stores)))
        trace = self.write("t", row * 8193 + stores)
        self.assertRefused("--trace-format", "info", trace)
        info = json.loads(self.output("info", "-fjson", "--trace-format=spike", trace))
        self.assertEqual(info["instructions"], 20)

    def test_images_in_a_pprof_file(self):
        images = [f"{self.elf}@{i << 12:#x}" for i in range(4097)]
        self.tracegloss("export", *images, self.write("t", STORE.format(0)), "-o", "a.pprof")
        self.assertRefused("limit of 4096 images", "top", "a.pprof")

    def test_pprof_file(self):
        self.tracegloss("export", self.write("t", STORE.format(0)), "-o", "a.pprof")
        whole = gzip.decompress((self.scratch / "a.pprof").read_bytes())
        # The signature and the version are followed by the tag and the length of the profile.
        head = re.match(rb"(?s).*?tracegloss[\x80-\xff]*..[\x80-\xff]*.", whole)[0]
        self.assertRefused("1 GB", "top", self.write("b", endless(head + varint(1 << 31))))

    def test_endless_line_of_addresses(self):
        for words in ["symbolize"], ["compat", "addr2line", "-e"]:
            self.assertRefused("longer than 16 MB", *words, self.elf, input=bytes(17 << 20))

    def test_jit_record(self):
        log = endless(bytes(jitlog_writer.sample()) + b"\x11" + struct.pack("<I", 65 << 20))
        for command in "jit", "info", "report":
            self.assertRefused("limit of 64 MiB", command, self.write("log", log))

    def test_decompression_windows(self):
        text = STORE.format(0).encode()
        for packed in endless(text, window_log=32), xz_with_huge_dictionary(text):
            self.assertRefused("window of more than 2 GB", "info", self.write("t", packed))

    def test_source_file(self):
        dwarf = Dwarf()
        dwarf.begin_unit("a.c", CODE, 4)
        dwarf.end_unit()
        program = self.write("b.elf", elf([("f", CODE, 4)], dwarf.sections()))
        arguments = ["annotate", program, self.write("t", f"1 1 M {CODE:#010x} nop #;\n")]
        source = self.write("a.c", "first line\n")
        self.assertIn("first line", self.output(*arguments))
        os.truncate(source, (256 << 20) + 1)
        self.assertNotIn("first line", self.output(*arguments))

    def test_look_ahead_in_a_pipe(self):
        library = self.write("a.so", elf([("f", CODE, 16)], kind=3))
        call = "+ 0 0x71000 0x71008 1 1\n"
        filler = f"# {'x' * 1000}\n" * 17000
        log = f"# tracegloss call log 1\n{call * 20}{filler}# image 0x70000 {library}\n{call}"
        self.assertIn("first 16 MB", self.messages("top", library, "-", input=log.encode()))
        self.assertNotIn("bias", self.messages("top", library, self.write("log", log)))

    def test_look_ahead_among_many_addresses(self):
        library = self.write("a.so", elf([("f", CODE, 16)], kind=3))

        def messages(calls):
            """Each call has two new addresses."""
            log = "".join(f"+ 0 0x1{i:06x}0 0x2{i:06x}0 1 1\n" for i in range(calls))
            log = f"# tracegloss call log 1\n{log}# image 0x70000 {library}\n"
            return self.messages(
                "dump", library, self.write("log", log), "--force", "-o", os.devnull
            )

        self.assertNotIn("bias", messages(1000))
        self.assertIn("a.so@0xBIAS", messages(140_000))


class Harts(Limit):
    def harts(self, count, steps=1):
        return self.write("t", "".join(map(STORE.format, range(count))) * steps)

    def test_views_with_stacks(self):
        trace = self.harts(65537)
        self.cap(384)
        for words in STACK_VIEWS:
            with self.subTest(words):
                self.assertRefused("limit of 65536", *self.view(words, trace))
        self.cap(512)
        self.assertRefused("limit of 4096", *self.view("diff", trace))
        self.cap()
        self.assertEqual(json.loads(self.output("info", "-fjson", trace))["harts"], 65537)

    def test_threads(self):
        log = self.write("log", "".join(f"+ 0 0x1000 0x1014 {i + 1} {i}\n" for i in range(65537)))
        self.assertRefused("limit of 65536", "report", self.elf, log)

    def test_diff_of_a_manycore_run(self):
        trace = self.harts(1100, steps=200)
        self.assertEqual(
            json.loads(self.output("diff", "-fjson", trace, trace))["compared"], 220000
        )

    def test_named_processors(self):
        gem5 = "5: system.cpu{}: 0x10    : nop\n"
        tarmac = "5 clk cpu{} IT (1) 00000010 e1a00000 A svc : NOP\n"
        for line in gem5, tarmac:
            trace = self.write("t", "".join(map(line.format, range(4097))))
            self.assertRefused("limit of 4096 processors", "info", trace)


class Stacks(Limit):
    def test_endless_recursion(self):
        trace = self.write("t", CALL_TO_ITSELF * 263_000)
        self.cap(384)
        done = self.tracegloss("top", self.elf, trace, "-fcsv")
        self.assertIn(b"limit of 262144 frames", done.stderr)
        self.assertIn(b"\nf,263000,263000,", done.stdout)

    def test_a_deep_stack_is_not_searched_for_each_event(self):
        jumps = "core 0: 3 0x00001004 (0x00078067)\ncore 0: 3 0x00001014 (0x00078067)\n"
        entry, stray_exit = "+ 0 0x1000 {} 1 1\n", "- 0 0x1010 0x1008 1 1\n"
        for trace in [
            CALL_TO_ITSELF * 150_000 + "core 0: 3 0x00001000 (0x00000013)\n" + jumps * 75_000,
            entry.format("0x1018") * 200_000,
            entry.format("0x1008") * 150_000 + stray_exit * 150_000,
        ]:
            self.assertIn("f", self.output("calls", self.elf, self.write("t", trace), "--depth=1"))

    def test_longjmp_across_a_deep_stack(self):
        log = "+ 0 0x1000 0x9000 1 1\n" * 300 + "+ 0 0x1010 0x1008 1 1\n"
        log += "+ 0 0x1000 0x1018 1 1\n" + "+ 0 0x1000 0x1008 1 1\n" * 700
        log += "- 0 0x1010 0x1008 1 5\n+ 0 0x1010 0x1008 1 6\n"
        edges = self.output("calls", self.elf, self.write("t", log), "--edges", "-fcsv")
        self.assertRegex(edges, r"\nf,g,2\b")

    def test_traps_that_never_return(self):
        trap = "core 0: 0x00001000 (0x00000013) nop\n"
        trap += "core 0: exception trap_illegal_instruction, epc 0x00001000\n"
        folded = self.output(
            "export", "-ffolded", "--nest-traps", self.elf, self.write("t", trap * 99)
        )
        self.assertEqual(max(line.count(";") for line in folded.splitlines()), 32)

    def test_endless_new_tasks(self):
        returns = "".join(f"core 0: 3 {0x2000 + 16 * i:#010x} (0x30200073)\n" for i in range(5000))
        self.assertIn(",5000,5000,", self.output("top", self.write("t", returns), "-fcsv"))

    def test_backtrace(self):
        level = STORE.format(0) + "core 0: 3 0x00001004 (0xffdff0ef)\n"  # jal ra, 0x1000
        for depth, is_cut in (256, False), (257, True):
            arguments = self.view("mem --at=0x2000 --last", self.write("t", level * depth))
            (access,) = json.loads(self.output(*arguments, "-fjson"))
            self.assertEqual(len(access["stack"]), 256)
            self.assertEqual("< ..." in self.output(*arguments), is_cut)


class DebugInfo(Limit):
    def compile(self, source, *flags):
        command = ["clang", "-gdwarf-4", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,-e0", *flags]
        program = self.scratch / "c.elf"
        subprocess.run([*command, self.write("c.c", source), "-o", program], check=True)
        return program

    def test_unit_and_line_table_of_4_gb(self):
        flags = "--target=riscv64", "-gdwarf64", "-Wl,-Ttext=0x1000"
        program = self.compile("void f(void) {}", *flags)
        self.assertIn("c.c:1", self.output("symbolize", program, "0x1000"))
        self.cap(4096 + 256)  # the file is mapped
        for section, what in (b".debug_info", "unit"), (b".debug_line", "line table"):
            with self.subTest(what):
                head, size = with_long_record(program.read_bytes(), section, (4 << 30) + 4096)
                sparse = self.write("sparse.elf", head)
                os.truncate(sparse, size)
                done = self.tracegloss("compat", "addr2line", "-pfe", sparse, "0x1000")
                self.assertIn(f"{what} is larger than 4 GB", done.stderr.decode())
                self.assertRegex(done.stdout.decode(), r"^f at .*:0\n")

    def store_to_variable(self, source):
        """The arguments of `mem` for a store to the start of the source's only variable."""
        script = self.write("c.ld", "SECTIONS { .bss 0x2000 : { *(.sbss .bss) } }")
        program = self.compile(source, "--target=riscv32", "-T", script)
        return "mem", program, self.write("t", STORE.format(0))

    def test_nested_fields(self):
        arguments = self.store_to_variable("struct {" * 65 + "int m;" + "} m;" * 65)
        self.assertIn(" m" + ".m" * 64 + " = ", self.output(*arguments, "--at=0x2000"))

    def test_field_among_many_types(self):
        members = "struct {};" * 4094 + "struct { int near; }; struct { int far; };"
        arguments = self.store_to_variable(f"struct {{ {members} }} v;")
        self.assertIn("v.near = ", self.output(*arguments, "--at=v.near"))
        self.assertRefused("no field 'far'", *arguments, "--at=v.far")

    def function_named(self, name):
        program = self.write("b.elf", elf([(name, CODE, 4)]))
        return json.loads(self.output("symbolize", "-fjson", program, hex(CODE)))[0]["symbol"]

    def test_name_that_doubles_with_each_part(self):
        def name(parts):
            numbers = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:parts]
            return "_Z1f1aIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in numbers)

        self.assertEqual(
            self.function_named(name(1)), "f(a<int, int>, a<a<int, int>, a<int, int> >)"
        )
        self.assertEqual(self.function_named(name(36)), name(36))

    def test_deeply_nested_names(self):
        for name in "_Z1f" + "P" * 100_000 + "i", "_R" + "Nv" * 100_000 + "C1a" + "1b" * 100_000:
            self.assertEqual(self.function_named(name), name)

    def warning_for(self, sections):
        return self.messages("symbolize", self.write("b.elf", elf([], sections)), hex(CODE))

    def test_entry_with_too_many_attributes(self):
        dwarf = Dwarf()
        dwarf.begin_unit("a.c", CODE, 4)
        dwarf.abbreviations += b"\2\x0b\0" + b"\x3f\x19" * 257 + b"\0\0"
        dwarf.end_unit()
        self.assertIn("more than 256 attributes", self.warning_for(dwarf.sections()))

    def test_section_that_claims_to_unpack_to_a_terabyte(self):
        packed = b"ZLIB" + struct.pack(">Q", 1 << 40) + zlib.compress(bytes(100))
        self.assertIn("compressed data is damaged", self.warning_for({".zdebug_info": packed}))

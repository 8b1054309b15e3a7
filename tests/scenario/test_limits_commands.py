"""Input past the limits that docs/limits.md lists for single commands, under the same caps."""

import json
import os

from cyg_support import INSTRUMENTED, build
from dwarf_writer import CODE, Dwarf, elf
from jitlog_writer import Log, call, jump, label
from test_limits import STORE, Limit


class Diff(Limit):
    def is_found(self, log, *options):
        """Whether `diff` tells log(1) from log(2)."""
        files = [self.write(f"{value}.log", log(value)) for value in (1, 2)]
        report = json.loads(self.output("diff", "-fjson", *files, *options, status=None))
        return report["first_value_difference"] is not None

    def test_late_result(self):
        def log(distance):
            issue = "3 0x00001000 (0x02c58533) x10 p10 0xXXXXXXXX\n"  # mul a0, a1, a2
            nops = "".join(f"3 {0x1004 + 4 * i:#010x} (0x00000013)\n" for i in range(distance - 1))
            return lambda value: f"{issue}{nops}x10 p10 {value:#010x}\n"

        self.assertTrue(self.is_found(log(1024)))
        self.assertFalse(self.is_found(log(1025)))

    def test_memory_that_holds_counters(self):
        def log(words):
            """Stores mcycle in so many words of 8 bytes, and loads the last."""
            places = range(0x10000, 0x10000 + 8 * words, 8)
            store = "core 0: 3 0x00001004 (0x00a12023) mem {:#010x} 0x0000000?\n"
            text = "core 0: 3 0x00001000 (0xb0002573) x10 0x0000000?\n"
            text += "".join(map(store.format, places))
            text += f"core 0: 3 0x00001008 (0x00012583) x11 0x0000000? mem {places[-1]:#010x}\n"
            return lambda value: text.replace("?", str(value))

        self.assertFalse(self.is_found(log(1 << 17), "--ignore-counters"))
        self.assertTrue(self.is_found(log((1 << 17) + 1), "--ignore-counters"))


class Report(Limit):
    def data(self, *arguments):
        page = self.output("report", *arguments)
        return json.loads(page.partition('id="data">')[2].removesuffix("</script>\n"))

    def test_source_text(self):
        dwarf = Dwarf()
        for name, start in ("idle.c", CODE), ("ran.c", CODE + 4), ("also_ran.c", CODE + 8):
            self.write(name, ("x" * 1023 + "\n") * (9 << 10))
            dwarf.begin_unit(name, start, 4)
            dwarf.end_unit()
        program = self.write(
            "b.elf", elf([("idle", CODE, 4), ("f", CODE + 4, 8)], dwarf.sections())
        )
        trace = "".join(f"core 0: 3 {CODE + at:#010x} (0x00000013)\n" for at in (4, 8))
        data = self.data(program, self.write("t", trace))
        lines = {file["path"]: len(file["text"] or []) for file in data["files"]}
        self.assertEqual(lines, {"ran.c": 9 << 10, "also_ran.c": 0, "idle.c": 0})
        paths = list(lines)
        counts = {paths[file["file"]]: file["lines"][1] for file in data["coverage"]}
        self.assertEqual(counts, {"ran.c": 1, "also_ran.c": 1, "idle.c": 0})

    def test_harts_in_the_timeline(self):
        for harts in 1024, 1025:
            trace = self.write("t", "".join(map(STORE.format, range(harts))))
            timeline = self.data(self.elf, trace)["timeline"]
            self.assertEqual(
                (len(timeline["tracks"]), timeline["lacksHarts"]), (1024, harts > 1024)
            )


class Commands(Limit):
    def test_jobs(self):
        trace = self.write("t", STORE.format(0) * 100)
        self.cap(2048)  # 64 threads have 512 MB of stack; 64 for each file would not fit
        for traces in [trace], [trace] * 128:
            arguments = "top", "-fcsv", "--debug-block-size=64", self.elf, *traces
            self.assertIn(f"\nf,{100 * len(traces)},", self.output(*arguments, "-j1000000"))

    def test_sum_of_samples(self):
        for command in "top", "info":
            arguments = command, "-", "--trace-format=addr-count"
            most = b"0x1000 %d\n0x1010 1\n" % (2**64 - 2)
            self.assertIn(str(2**64 - 1), self.output(*arguments, input=most))
            self.assertRefused("64 bits", *arguments, input=most + b"0x1000 1\n")

    def test_sum_of_clocks(self):
        cycles = f"1 1 M 0x00001000 nop #;\n2 {3 << 62} M 0x00001004 nop #;\n"
        time = f"+ 0 0x1000 0x1014 1 1\n- 0 0x1000 0x1014 1 {3 << 62}\n"
        for text in cycles, time:
            trace = self.write("t", text)
            self.tracegloss("top", trace)
            self.assertRefused("64 bits", "top", trace, trace)
        two_threads = time + time.replace("0x1014 1 ", "0x1014 2 ")
        self.assertRefused("64 bits", "top", self.write("t", two_threads))

    def test_counts_of_a_jit_log(self):
        log = Log().loop(1, 0x1000, [label(0x10), 2, call("f"), call("f"), jump(0x10)])
        log.count("e", 1, 1).count("l", 0x10, 3 << 62)
        costs = self.output("jit", self.write("log", bytes(log)), "--show=costs", "-fjson")
        self.assertIn(str(2**64 - 1), costs)

    def test_machine_code_of_a_jit_trace(self):
        log = Log().start(1).stage("asm").addresses(0x1000)
        for offset in range(0, (16 << 20) + 1, 32 << 10):
            log.op("int_add").code(offset, b"\x90")
        arguments = "jit", self.write("log", bytes(log)), "--show=ops", "--code"
        self.assertRefused("limit of 16 MiB", *arguments, env=os.environ)

    def test_images_of_a_recorded_program(self):
        small = "-nostdlib", "-s", "-Wl,-z,noseparate-code,-z,norelro"
        plugin = build("plugin.c", *INSTRUMENTED, "-fPIC", "-shared", *small).read_bytes()
        for i in range(4096):
            self.write(f"{i}.so", plugin)
        self.cap(1024)
        self.tracegloss("record", "-o", "log", build("plugins.c", *INSTRUMENTED), 4096)
        log = (self.scratch / "log").read_text()
        self.assertEqual((log.count("\n# image "), log.count("\n+ ")), (4096, 3))

    def test_breakpoints(self):
        requests = [b"Z0,%x,4" % (4 * i) for i in range(4097)]
        packets = b"".join(b"$%s#%02x" % (request, sum(request) % 256) for request in requests)
        replies = self.output("replay", self.elf, self.write("t", STORE.format(0)), input=packets)
        self.assertEqual((replies.count("$OK"), replies.count("$E")), (4096, 1))

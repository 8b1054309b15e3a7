"""`tracegloss jit` on logs whose answers are known by construction."""

import gzip
import json
import os
import pty
import resource
import struct

from jitlog_writer import OPS, Log, Rest, call, guard, jump, label, sample, string
from support import Scenario, plain_build_only


class JitScenario(Scenario):
    def jit(self, log, *arguments, **options):
        return self.tracegloss("jit", self.write("a.jitlog", bytes(log)), *arguments, **options)

    def text(self, log, *arguments):
        return self.jit(log, *arguments).stdout.decode()

    def rows(self, log, *arguments):
        """Without the advice and notes, which test_jit_advice.py checks."""
        rows = (" ".join(row.split()) for row in self.text(log, *arguments).splitlines())
        return [row for row in rows if row and not row.startswith(("advice: ", "Shares are "))]

    def json(self, log, *arguments, **options):
        return json.loads(self.jit(log, "-f", "json", *arguments, **options).stdout)

    def column(self, log, key, *arguments, **options):
        return [trace[key] for trace in self.json(log, *arguments, **options)["traces"]]

    def lines(self, log, view, *arguments):
        lines = self.json(log, "--show", view, *arguments)["lines"]
        return [(line["lineno"], line["count"]) for line in lines]


class Reading(JitScenario):
    def test_every_version_and_word_size(self):
        for version in 1, 2, 3, 4:
            for word_size in 4, 8:
                with self.subTest(version=version, word_size=word_size):
                    log = sample(version=version, word_size=word_size)
                    self.assertEqual(self.column(log, "parent"), [None, 0, 1])
                    self.assertEqual(self.column(log, "entry_count"), [5, 300, 100])

    def test_compressed_from_a_pipe(self):
        packed = gzip.compress(bytes(sample()))
        self.assertEqual(self.output("jit", "-", input=packed), self.text(sample()))

    def test_a_listing_is_the_same_from_a_file_as_from_a_pipe(self):
        """A file is read a second time for the text, and only a pipe's is kept."""
        log = bytes(sample(word_size=4, version=1)) + bytes(sample())
        packed = self.write("a.gz", gzip.compress(log))
        for options in ["--show=ops"], ["--show=source", "--trace=3", "-fjson"]:
            expected = self.output("jit", "-", *options, input=log)
            self.assertEqual(self.output("jit", packed, *options), expected)

    @plain_build_only
    def test_a_listing_of_a_file_does_not_hold_its_text(self):
        def limit_memory():
            resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))

        log = Log()
        for id in range(1, 200):
            log.start(id).stage("opt").op("finish", "?," + "i" * 100_000)
        listed = self.jit(log, "--show=ops", "--trace=199", preexec_fn=limit_memory).stdout
        self.assertIn(b"finish(" + b"i" * 100_000 + b")", listed)

    def test_records_across_and_beyond_the_read_window(self):
        log = Log().start(1).stage("opt")
        arguments = [f"i{n}" for n in range(100_000)]
        for _ in range(9000):
            log.at(1).op("int_add", "i1,i0,1")
        log.op("finish", ",".join(["?", *arguments]))
        listed = self.text(log, "--show", "ops").splitlines()
        self.assertEqual(listed.count("i1 = int_add(i0, 1)"), 9000)
        self.assertEqual(listed[-1], f"? = finish({', '.join(arguments)})")

    def test_kinds_of_trace(self):
        log = Log().start(1).stage("noopt").at(1)
        log.add(0x21, log.word(1)).start(2, "bridge").stage("noopt")
        log.start(3, "bridge").compiled(0x1000, [1])
        log.stage("noopt").compiled(0x2000, [2])  # a segment: not announced
        self.assertEqual(self.column(log, "kind"), ["aborted", "uncompiled", "entry", "loop"])
        self.assertEqual(self.column(log, "id"), [1, 2, 3, 3])
        self.assertIn("- aborted 1 at prog.py:1 in f", self.rows(log))

    def test_numbers_that_are_used_again(self):
        log = Log()
        for id in 1, 3, 5:
            log.loop(id, 0x1000, [label(0x10), id, guard(0xA0), jump(0x10)])
            log.bridge(id + 1, 0x2000, 0xA0, [jump(0x10)])
        # The second bridge never ran, so its count is left out.
        log.count("e", 1, 1).count("l", 0x10, 10).count("b", 0xA0, 2)
        log.count("e", 3, 1).count("l", 0x10, 30)
        log.count("e", 5, 1).count("l", 0x10, 50).count("b", 0xA0, 6)
        self.assertEqual(self.column(log, "parent"), [None, 0, None, 2, None, 4])
        self.assertEqual(self.column(log, "entry_count"), [1, 2, 1, 0, 1, 6])
        self.assertIn(b"overlap", self.jit(log).stderr)

    def test_second_header_brings_a_new_table_and_flushes_add_up(self):
        log = sample().header(OPS[::-1]).loop(4, 0x4000, [label(0x30), 9, jump(0x30)])
        log.count("b", 0xA1, 7).count("e", 4, 1)
        self.assertEqual(self.column(log, "entry_count"), [5, 307, 100, 1])
        self.assertEqual(self.json(log)["op_totals"]["opt"]["label"], 3)
        self.assertFalse(self.json(log)["has_gaps"])

    def test_logs_of_two_processes_joined(self):
        joined = bytes(sample()) * 2
        self.assertEqual(self.column(joined, "entry_count"), [5, 300, 100] * 2)

    def test_ops_listing(self):
        log = Log().start(1).stage("opt", "i0,p1").prefix(0, "/src/").prefix(2, "main")
        log.at(-1, None, 4, "FOR_ITER", Rest("a.py")).op(*guard(0xA0)).op("finish")
        self.assertEqual(
            self.text(log, "--show", "ops"),
            "# trace 0 id=1 uncompiled\n"
            "## opt [i0, p1]\n"
            "@ filename=/src/a.py lineno=-1 scope=main index=4 opcode=FOR_ITER\n"
            "? = guard_true(i0) descr=<ResumeGuardDescr> #0xa0 [i0, -]\n"
            "? = finish()\n",
        )

    def test_names_stay_text_in_json(self):
        log = Log().header(['a"b\\']).start(1).stage("opt").at(1, b"\xff\n").op('a"b\\')
        document = self.json(log, "--show", "source")
        self.assertEqual(document["op_totals"], {"opt": {'a"b\\': 1}})
        self.assertEqual(document["traces"][0]["listing"][0]["ops"][0]["scope"], "\ufffd\n")


class BadInput(JitScenario):
    def test_cut_in_any_record(self):
        records = sample().records
        whole = self.text(sample(), "--show", "ops").splitlines()
        for count in range(4, len(records)):
            before = b"".join(records[:count])
            cut = before + records[count][: 1 + count % (len(records[count]) - 1)]
            done = self.jit(cut, "--show", "ops")
            self.assertIn(f"byte {len(before)}: the log is cut short", done.stderr.decode())
            ops = [line for line in done.stdout.decode().splitlines() if line[0] != "#"]
            self.assertEqual(len(ops), sum(r[0] in (0x13, 0x14, 0x1F) for r in records[:count]))
            self.assertEqual(ops, [line for line in whole if line[0] != "#"][: len(ops)])
        self.jit(cut, "--strict", status=2)

    def test_counts_after_a_cut_are_unknown(self):
        cut = bytes(sample())[:-1]
        self.assertEqual(self.column(cut, "has_counters"), [True, True, False])
        self.assertEqual(self.lines(cut, "guards"), [(3, 300), (6, None)])
        self.assertIn("no counters for some traces", self.text(cut))

    def test_faults_name_their_offset_and_keep_what_came_before(self):
        self.cap()
        good = bytes(sample())
        for tail, message in [
            (b"\x99", "unknown mark 0x99"),
            (b"\x1e\x05\x00", "unknown JIT log version 5"),
            (b"\x11\xff\xff\xff\xff", "a length of 4294967295 bytes"),
            (b"\x13\x00\x10" + string("?") + string(""), "op 4096 is not in"),
            (b"\x20\x09" + string("x"), "a prefix for field 9"),
            (b"\x20\x00" + string("x" * 4097), "a name of 4097 bytes"),
            (b"\x1f\x42", "unknown tag 0x42"),
            (b"\x1d\x01\x00\x01x", "unknown type 0x78"),
            (b"\x1d\x21\x00" + b"\x01s" * 33, "merge points of 33 fields"),
            (b"\x1c" + struct.pack("<QcQ", 1, b"x", 1), "unknown kind 0x78"),
        ]:
            with self.subTest(message):
                done = self.jit(good + tail, "-f", "json", status=2)
                self.assertIn(f"a.jitlog: byte {len(good)}: {message}", done.stderr.decode())
                self.assertEqual(len(json.loads(done.stdout)["traces"]), 3)

    def test_files_without_a_trace(self):
        for contents, message in [
            (b"", "empty"),
            (b"print(1)\n", "byte 0: not a JIT log"),
            (bytes(Log())[:5], "cut short"),
            (bytes(Log(version=9)), "byte 0: unknown JIT log version 9"),
            (bytes(Log()), "holds no trace"),
            (bytes(Log().op("finish")), "none is open"),
        ]:
            self.assertRefused(message, "jit", "-", input=contents)

    def test_wrong_checksum(self):
        for log in sample(), sample().source("prog.py", {1: "größe"}):
            packed = bytearray(gzip.compress(bytes(log)))
            packed[-6] ^= 1
            self.assertIn(b"gzip", self.jit(packed, status=2).stderr)

    def test_usage(self):
        path = self.write("a.jitlog", bytes(sample()))
        self.assertRefused("summary", "jit", path, "--show", "all")
        self.assertRefused("--show source", "jit", path, "--stage", "opt")
        self.assertRefused("asm stage", "jit", path, "--show=ops", "--stage=opt", "--code")
        self.assertRefused("one log", "jit")


class Views(JitScenario):
    def test_summary(self):
        log = sample().loop(4, 0x4000, [label(0x30), 9, jump(0x30)])
        log.count("e", 4, 1).count("l", 0x30, 2000)
        self.write("prog.py", "\n\n    if odd:\r\n")
        self.assertEqual(
            self.text(log),
            "2 loops, 2 bridges\n\n"
            "        runs  trace\n"
            "        2000  loop 4 at prog.py:9 in f, entered 1 time\n\n"
            "        1000  loop 1 at prog.py:2 in f, entered 5 times\n"
            "         300    bridge 2 from guard_true at prog.py:3 in f  | if odd:\n"
            "         100      bridge 3 from guard_true at prog.py:6 in f\n",
        )
        self.assertEqual(self.rows(log, "-n", "1")[-1], "... and 1 more; -n 0 shows all")

    def test_bridge_that_holds_a_loop(self):
        log = sample().bridge(4, 0x4000, 0xA0, [label(0x30), 9, call("g"), jump(0x30)])
        log.count("b", 0xA0, 2).count("l", 0x30, 7000)
        self.assertEqual(
            self.rows(log)[3], "7000 bridge 4 from guard_true at prog.py:2 in f, entered 2 times"
        )
        self.assertIn("7000 7000 call: g", self.rows(log, "--show", "costs"))

    def test_guards_are_summed_per_line(self):
        log = Log().loop(1, 0x1000, [label(1), 2, guard(0xA), 3, guard(0xB), guard(0xC), jump(1)])
        for id, descr in (2, 0xA), (3, 0xB), (4, 0xC):
            log.bridge(id, id * 0x1000, descr, [9, jump(1)])
        log.count("b", 0xA, 40).count("b", 0xB, 25).count("b", 0xC, 35)
        self.assertEqual(
            self.rows(log.source("prog.py", {3: "    x.go()"}), "--show", "guards")[1:],
            [
                "60 60.0% prog.py:3 in f | x.go()",
                "35 guard_true for NOP in loop 1, to bridge 4",
                "25 guard_true for NOP in loop 1, to bridge 3",
                "40 40.0% prog.py:2 in f",
                "40 guard_true for NOP in loop 1, to bridge 2",
            ],
        )

    def test_guard_after_an_inlined_call_is_the_callers(self):
        inlined = [("enter_portal_frame",), 20, ("leave_portal_frame",)]
        log = Log().loop(1, 0x1000, [2, *inlined, guard(0xA)]).bridge(2, 0x2000, 0xA, [])
        self.assertEqual(self.lines(log, "guards"), [(2, None)])
        self.assertEqual(self.column(log, "guard")[1]["location"]["lineno"], 20)

    def test_bridge_begins_where_its_guard_resumes(self):
        for kind, line in ("ResumeGuardDescr", 3), ("ResumeGuardCopiedDescr", 2):
            log = Log().loop(1, 0x1000, [2, guard(0xA), 3, guard(0xB, kind=kind)])
            log.bridge(2, 0x2000, 0xB, [call("g"), 9])
            self.assertEqual(self.lines(log, "costs"), [(line, None)])

    def test_costs_are_weighted_by_what_the_guards_let_through(self):
        self.assertEqual(
            self.rows(sample(), "--show", "costs")[1:],
            [
                "1400 53.8% 1400 prog.py:4 in f",
                "1400 1400 allocation: new_with_vtable <SizeDescr 16> (2 ops)",
                "1000 38.5% 1000 prog.py:2 in f",
                "1000 1000 call: lookup",
                "200 7.7% 0 prog.py:7 in f",
                "200 0 call: upper",
            ],
        )

    def test_thread_local_read_is_no_call(self):
        read = "call_i", "i1,ConstClass(threadlocalref_get),64,<Calli 8 i EF=1 OS=5>", 0xCB
        log = Log().loop(1, 0x1000, [1, read, 2, call("g")])
        self.assertEqual(self.lines(log, "costs"), [(2, None)])

    def test_terminal_gets_the_same_text_with_controls_disarmed(self):
        log = sample().source("prog.py", {3: "a\x1b[2Jb", 4: "a\x1b[2Jb"})
        log = bytes(log.start(4).stage("noopt").at(3))
        for view in "summary", "guards", "costs", "source":
            ours, theirs = pty.openpty()
            self.jit(log, "--show", view, "--color", "never", stdout=theirs)
            os.write(theirs, b"END")
            shown = b""
            while not shown.endswith(b"END"):
                shown += os.read(ours, 4096)
            os.close(ours)
            os.close(theirs)
            expected = self.text(log, "--show", view).replace("\x1b", "\\x1b")
            self.assertIn("a\\x1b[2Jb", expected)
            self.assertEqual(shown.decode().replace("\r\n", "\n"), expected + "END")

    def test_first_iteration_is_a_cost_once_a_bridge_returns_to_it(self):
        log = sample().bridge(4, 0x4000, 0xA0, [jump(0x10)])
        log.count("l", 0x10, 40).count("b", 0xA0, 40)
        self.assertIn("45 0 call: once", self.rows(log, "--show", "costs"))

    def test_calls_of_traces_follow_redirects(self):
        for target in 0x2000, 2:  # by address on x86, by id elsewhere
            log = Log()
            log.add(0x24, log.word(0x70), b"\xff" * 8)
            log.loop(1, 0x1000, [1, ("call_assembler_r", "p1,p0,<Loop-1>", 0x70)])
            log.start(2, "bridge").compiled(0x2000, [5, ("call_assembler_r", "p1,<Loop1>", 0x71)])
            log.add(0x23, log.word(0x70), log.word(0x72), log.word(target))
            lines = self.json(log, "--show", "costs")["lines"]
            self.assertEqual([line["ops"][0]["callee"] for line in lines], [1, 0])

    def test_source_that_was_edited_after_the_run(self):
        source = self.write("prog.py", "pass\n" * 9)
        log = self.write("saved.log", bytes(sample()))
        self.assertEqual(self.messages("jit", log), "")
        os.utime(source, (0, log.stat().st_mtime + 60))
        self.assertEqual(self.messages("jit", log).count("prog.py is newer than the log"), 1)

    def test_source(self):
        self.assertEqual(
            self.rows(sample(), "--show", "source", "--trace", "2"),
            [
                "== bridge 2 from guard_true at prog.py:3 in f (opt)",
                "300 prog.py:6 in f",
                "0 NOP",
                "guard_true(i0) failures: 100",
                "200 prog.py:7 in f",
                "0 NOP",
                "i1 = call_i(ConstClass(upper), i0) <Calli 8 i EF=4>",
                "jump(i0) TargetToken(32)",
            ],
        )

    def test_asm_stage_takes_its_lines_from_the_opt_stage(self):
        log = Log().start(1).stage("opt").at(1).op("int_add").at(2).op("getfield_gc_i")
        log.at(3).op(*guard(0xA)).at(4).op("int_add")
        log.stage("asm").op("int_add").op("gc_load_i").op(*guard(0xA)).op("int_add")
        (listing,) = self.column(log, "listing", "--show", "source", "--stage", "asm")[0]
        self.assertEqual([op["lineno"] for op in listing["ops"]], [1, 2, 3, 4])

    def test_machine_code(self):
        log = Log().start(1).stage("asm").addresses(0x100000)
        log.op("int_add").code(65534, b"\x90\x50\x51").op("finish").code(65537, b"\xc3")
        listing = ["? = int_add()", "0x10fffe nop", "0x10ffff push %rax", "0x110000 push %rcx"]
        listing += ["? = finish()", "0x110001 ret"]
        self.assertEqual(self.rows(log, "--show", "ops", "--code")[2:], listing)
        done = self.jit(log, "--show", "ops", "--code", env={**os.environ, "PATH": "/nowhere"})
        self.assertIn(b"0x10fffe  90 50 51\n", done.stdout)
        self.assertIn(b"--objdump", done.stderr)
        self.jit(log, "--show", "ops", "--code", "--objdump", "/nowhere/objdump", status=2)

    def test_missing_counts_are_never_zero(self):
        log = b"".join(sample().records[:-5])
        self.assertFalse(self.json(log)["has_counters"])
        for view in "summary", "guards", "costs", "source":
            text = self.text(log, "--show", view)
            self.assertIn("no counters", text)
            self.assertRegex(text, r"(?m)^ {11}-")
            self.assertNotRegex(text, r"(?m)^ {11}0|entered|%")

    def test_late_start(self):
        log = Log().bridge(7, 0x2000, 0xA0, [4]).count("e", 1, 9).count("b", 0xA0, 3)
        self.assertIn("starts late", self.text(log))
        self.assertEqual(self.lines(log, "guards"), [(4, 3)])
        self.assertNotIn("starts late", self.text(sample()))


class Names(JitScenario):
    def spoiled(self):
        """`area` on line 6 is inlined into `areas`, and is written as that."""
        return Log().start(1).stage("opt").prefix(2, "areas").at(2, None).at(6, Rest(""))

    def assertNamed(self, log, name):
        self.assertIn(f"prog.py:6 in {name}", self.text(log, "--show", "source").splitlines()[-3])

    def test_marked_if_nothing_tells(self):
        self.assertNamed(self.spoiled(), "areas?")
        self.assertNamed(self.spoiled().at(6, "<lambda>").at(2, None).at(6, Rest("")), "areas?")

    def test_repaired_from_another_merge_point(self):
        log = Log().start(1).stage("opt").at(6, "area").start(2).stage("opt")
        log.prefix(2, "areas").prefix(4, "DUP_TOP_TWO").at(9, None, 0, "DUP_TOP")
        log.at(6, Rest(""), 2, Rest(""))
        self.assertEqual(
            self.rows(log, "--show", "source")[-2:], ["- prog.py:6 in area", "2 DUP_TOP"]
        )
        self.assertIn("lineno=6 scope=areas", self.text(log, "--show", "ops"))

    def test_repaired_from_the_source(self):
        self.write("prog.py", "async def area(\n    a,\n):\n    def are(): pass\n# no\n    go()\n")
        self.assertNamed(self.spoiled(), "area  | go()")

    def test_repaired_from_embedded_source(self):
        log = self.spoiled().source("prog.py", {5: "def area(s):", 6: "    return 'größe'"})
        self.assertNamed(log, "area  | return 'größe'")

    def test_embedded_source_with_lengths_in_characters(self):
        log = self.spoiled().source("prog.py", {2: "good", 6: "x = 'größe'"}, length=len)
        done = self.jit(log, "--show", "source")
        self.assertIn(b"| good", done.stdout)
        self.assertNotIn(b"| x", done.stdout)
        self.assertIn(b"not ASCII", done.stderr)


class Queries(JitScenario):
    def test_selection(self):
        for query, ids in [
            ("", [1, 2, 3]),
            ("loops", [1]),
            (" bridges\n", [2, 3]),
            ('op("float")', [3]),
            ("op ( 'call' ) & func('f')", [1, 2]),
            ('loops | bridges & op("float")', [1, 3]),
            ('(loops | bridges) & op("float")', [3]),
            ('!loops & ~op("float")', [2]),
            ('not (loops | op("float"))', [2]),
            ("!!loops", [1]),
        ]:
            with self.subTest(query):
                self.assertEqual(self.column(sample(), "id", "--query", query), ids)

    def test_ops_that_the_optimizer_removed_count(self):
        log = Log().start(1).stage("noopt").op("float_mul").compiled(0x1000, [1])
        self.assertEqual(self.rows(log, "--query", 'op("float")')[0], "1 loop")

    def test_nothing_selected(self):
        self.assertEqual(self.column(sample(), "id", "--query", 'func("g")', status=1), [])
        self.assertEqual(self.jit(sample(), "--trace", "9", status=1).stdout, b"")

    def test_views_keep_to_the_selection(self):
        self.assertEqual(self.lines(sample(), "guards", "--query", "bridges"), [(6, 100)])
        self.assertEqual(self.lines(sample(), "costs", "--query", "bridges"), [(7, 200)])
        marked = ["(not selected)" in row for row in self.rows(sample(), "--trace", "2")[2:]]
        self.assertEqual(marked, [True, False])

    def test_errors(self):
        self.cap()
        for query, message in [
            ("loopsy", "column 1 .*expected loops"),
            ("loops bridges", "column 7 .*expected '&' or '|'"),
            ("loops &", "ends where"),
            ("(loops", r"'\)' should follow"),
            ("op(x)", "column 4 .*quotes"),
            ('op("x)', "column 4 .*quotes"),
            ("(" * 5000, "deeper"),
            ("loops|" * 5000, "more than"),
        ]:
            self.assertRefused(message, "jit", "-", "--query", query)

"""diff: going on after a difference, and lining runs up again."""

from test_diff import (
    DEMO,
    ELF,
    LOAD,
    LOOP,
    MRET,
    NOP,
    START,
    Diff,
    addi,
    commit,
    indexes,
    straight,
    x,
)

LW, BEQZ, SW = 0x10002283, 0xFE028EE3, 0x10602023  # t0 from 256; back to that while 0; t1 to 256


def counting(values):
    return straight(*((addi(5, 0, n), x(5, value)) for n, value in enumerate(values)))


def handler(ticks, length=3):
    """It counts at address 256."""
    steps = [(NOP, "")] * length + [(SW, f"mem 0x00000100 0x{ticks:08x}"), (MRET, "")]
    return [commit(0x4000 + 4 * n, *step) for n, step in enumerate(steps)]


def waiting(rounds, result=7):
    """Polls address 256 until it is not 0, and then computes a result."""

    def poll(value):
        return [commit(4, LW, x(5, value) + " mem 0x00000100"), commit(8, BEQZ)]

    end = [commit(12, addi(7, 0, 7), x(7, result)), commit(16, LOOP)]
    return [commit(0, NOP), *poll(0) * rounds, *poll(1), *end]


def places(report):
    return [(r["kind"], r["run"], r[r["run"]], r["instructions"]) for r in report["resyncs"]]


class Max(Diff):
    def found(self, a, b, *options):
        report = self.diff(a, b, *options, equal=False)
        return [(each["field"], *indexes(each)) for each in report["differences"]]

    def test_values(self):
        a, b = counting(range(30)), counting(99 if n in (3, 4, 20) else n for n in range(30))
        expected = [("register", n, n) for n in (4, 5, 21)]
        self.assertEqual(self.found(a, b), expected[:1])
        self.assertEqual(self.found(a, b, "--max=2"), expected[:2])
        self.assertEqual(self.found(a, b, "--max=9"), expected)
        self.assertEqual(self.text(a, b, "--max=9").count("ifferent value: "), 3)
        self.assertRefused("from 1 to 10000", "diff", *self.files(a, b), "--max=0")

    def test_past_a_different_pc(self):
        a, b = counting(range(30)), counting(99 if n == 20 else n for n in range(30))
        b[5:7] = []
        self.assertEqual(self.found(a, b, "--max=9"), [("pc", 6, 6), ("register", 21, 19)])
        self.assertEqual(self.diff(a, b, "--max=9", equal=False)["unchecked"], {"apart": 2})


class Resync(Diff):
    def test_an_interrupt_at_another_moment(self):
        work = counting(range(20))
        for length in 3, 3000:
            a, b = (work[:n] + handler(1, length) + work[n:] for n in (5, 12))
            self.assertParts(a, b, pc=(6, 6))
            report = self.assertEqualRuns(a, b, "--resync")
            expected = [("interrupt", "a", 6, length + 2), ("interrupt", "b", 13, length + 2)]
            self.assertEqual(places(report), expected)
            self.assertEqual(
                (report["compared"], report["unchecked"]), (21, {"resync": 2 * length + 4})
            )
        self.assertSameInEveryMode("diff", *self.files(a, b), "--resync")
        self.assertIn(
            "B  instruction 13: passed over 3002 of an int", self.text(a, b, "--resync", status=0)
        )

    def test_a_difference_after_it_is_found(self):
        good, bad = counting(range(20)), counting([*range(15), 99, *range(16, 20)])
        a, b = good[:5] + handler(1) + good[5:], bad[:12] + handler(1) + bad[12:]
        self.assertParts(a, b, "--resync", value=(21, 21))

    def test_a_handler_that_does_not_come_back(self):
        work = counting(range(20))
        self.assertCutShort(
            "b", work, work[:5] + handler(1)[:2] + [commit(0x4008, LOOP)], "--resync"
        )
        self.assertParts(work, work[:5] + handler(1) + work[6:], "--resync", pc=(6, 11))

    def test_the_rest_of_a_run_is_no_handler(self):
        astray = DEMO[: LOAD + 1] + DEMO[LOAD + 3 :]
        self.diff(DEMO, astray, ELF, "--resync", equal=False)

    def test_a_wait_loop_of_another_length(self):
        a, b = waiting(2), waiting(3000)
        self.assertParts(a, b, value=(6, 6), pc=(8, 8))
        for options in [], ["--pc-only"]:
            report = self.assertEqualRuns(a, b, "--resync", *options)
            self.assertEqual(places(report), [("wait_loop", "b", 8, 2 * 2998)])
        self.assertParts(a, waiting(3000, result=8), "--resync", value=(8, 6004))

    def test_waiting_for_a_flag_that_a_handler_sets(self):
        a, b = (waiting(n)[:-4] + handler(1) + waiting(n)[-4:] for n in (2, 9))
        report = self.assertEqualRuns(a, b, "--resync")
        interrupts = [place for place in places(report) if place[0] == "interrupt"]
        self.assertEqual(interrupts, [("interrupt", "a", 6, 5), ("interrupt", "b", 20, 5)])
        self.assertEqual(report["unchecked"]["resync"], 2 * 5 + 2 * (9 - 2))

    def test_a_loop_that_does_work_is_no_wait_loop(self):
        def scan(length):
            log = [commit(0, NOP)]
            for n in range(length + 1):
                log += [commit(4, LW, x(5, n < length) + f" mem 0x{256 + 4 * n:08x}")]
                log += [commit(8, 0xFE029EE3)]
            return [*log, commit(12, LOOP)]

        self.assertParts(scan(3), scan(5), "--resync", value=(8, 8), pc=(10, 10))

    def test_a_branch_that_goes_wrong_is_no_wait_loop(self):
        good = waiting(3)
        report = self.diff(good, good[:3] + good[-2:], "--resync", equal=False)
        self.assertEqual(report["differences"][0]["b"]["pc"], hex(START + 12))

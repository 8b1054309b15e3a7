"""diff: one field of one line is changed, dropped or added, for each pair of formats."""

import dataclasses
import json
import os
import random

from diff_formats import PAIRS, Field, contents_of, lines_of
from support import IS_SANITIZED, Scenario

# For each pair, in each of its two formats. TRACEGLOSS_MUTATIONS=1000 tries every one.
MUTATIONS = int(os.environ.get("TRACEGLOSS_MUTATIONS", "1"))

# The entries of `unchecked` that can account for a field.
ACCESSES = {"load", "store", "address", "inferred"}
ACCOUNTS = {
    "pc": set(),
    "opcode": {"opcode"},
    "register": {"register", "operand", "no_registers"},
    "operand": {"operand", "no_registers"},
    "dump": {"operand", "register", "no_registers"},
    "csr": {"control_register"},
    "dumped csr": {"operand", "control_register"},
    "address": ACCESSES,
    "data": ACCESSES | {"data"},
}
# Every format that has one of these states it, so a change is found if both have it.
ALWAYS_FOUND = {"pc", "opcode", "csr", "dumped csr", "address", "register"}


def fields_of(lines):
    return [
        (n, place, piece)
        for n, line in enumerate(lines)
        for place, piece in enumerate(line)
        if isinstance(piece, Field)
    ]


def mutations_of(lines, has_one_format):
    for n, place, field in fields_of(lines):
        bit = field.bit or (1 << 20 if field.kind == "opcode" else 0x40)
        yield n, place, "change", dataclasses.replace(field, number=field.number ^ bit)
        # Reading a register is no effect, so only a trace of the same format can miss an operand.
        if field.kind != "operand" or has_one_format:
            yield n, place, "drop", ""
        if field.extra:
            yield n, place, "add", f"{field}{field.extra}"


class Mutations(Scenario):
    def diff(self, *logs):
        files = [self.write(name, contents_of(log)) for name, log in zip("ab", logs)]
        done = self.tracegloss("diff", "-fjson", "-j1", *files, status=None)
        self.assertIn(done.returncode, (0, 1, 2))
        return json.loads(done.stdout) if done.returncode < 2 else None

    def check(self, other, lines, mutation, clean, flip):
        n, place, how, piece = mutation
        kind = lines[n][place].kind
        mutated = [*lines[:n], [*lines[n][:place], piece, *lines[n][place + 1 :]], *lines[n + 1 :]]
        report = self.diff(*(other, mutated)[::flip])
        has_partner = any(at == n and field.kind == kind for at, _, field in fields_of(other))
        must_find = how == "change" and (kind == "pc" or (has_partner and kind in ALWAYS_FOUND))
        if report is None:
            self.assertNotEqual(how, "change")
        elif report["equal"]:
            self.assertFalse(must_find)
            grown = {k for k, v in report["unchecked"].items() if v != clean["unchecked"].get(k)}
            self.assertTrue(grown or ACCOUNTS[kind] & set(report["unchecked"]))
        elif report["differences"]:
            # A dump shows the instruction before it, and a write shows in the next dump.
            found = report["differences"][0]["ab"[flip < 0]]["index"]
            self.assertIn(found, [n + 1] if must_find and "dump" not in kind else [n, n + 1, n + 2])
        else:
            self.assertNotEqual(how, "change")  # the first or last line is gone

    def test_each_pair_of_formats(self):
        rng = random.Random(14)
        reports = {}
        for first, second in rng.sample(PAIRS, 200) if IS_SANITIZED else PAIRS:
            other, lines = lines_of(first), lines_of(second)
            clean = reports[first, second] = reports.get((second, first)) or self.diff(other, lines)
            with self.subTest(f"{first.__name__} and {second.__name__}"):
                self.assertTrue(clean["equal"], clean["differences"])
            every = list(mutations_of(lines, first is second))
            for mutation in rng.sample(every, min(MUTATIONS, len(every))):
                n, place, how, _ = mutation
                name = (
                    f"{first.__name__} and {second.__name__}: {how} {lines[n][place]} in step {n}"
                )
                with self.subTest(name):
                    self.check(other, lines, mutation, clean, rng.choice((1, -1)))

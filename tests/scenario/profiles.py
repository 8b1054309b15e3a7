"""Reads what `top` and `calls` print."""

import csv
import io
import json
from collections import Counter

from support import Scenario


def read_tsv(path):
    return list(csv.DictReader(io.StringIO(path.read_text()), delimiter="\t"))


def stacks_of(rows):
    """How often each stack of `calls -f json` was entered. A handler is a root of its own."""
    paths, counts = {}, Counter()
    for row in rows:
        path = paths.setdefault((row["hart"], row["task"]), [])
        del path[row["depth"] :]
        if row["kind"] != "end":
            outer = [] if row["kind"] == "trap" or not path else path[-1]
            path.append([*outer, row["name"]])
            counts[";".join(path[-1])] += row["calls"]
    return counts


class ProfileScenario(Scenario):
    def json(self, *arguments, **options):
        return json.loads(self.output(*arguments, "-f", "json", **options))

    def table(self, *arguments, **options):
        return list(csv.DictReader(io.StringIO(self.output(*arguments, "-f", "csv", **options))))

    def top(self, *arguments, **options):
        """The rows by name, after checking what must hold for every profile."""
        profile = self.json("top", *arguments, **options)
        for whole, own, total in [
            ("total", "self", "total"),
            ("cycles", "self_cycles", "total_cycles"),
            ("time", "self_time", "total_time"),
        ]:
            if profile[whole] is not None:
                self.assertEqual(sum(row[own] for row in profile["rows"]), profile[whole])
                self.assertLess(len({row[total] is None for row in profile["rows"]}), 2)
                for row in profile["rows"]:
                    # Without a decoder for the instruction set there are no totals.
                    if row[total] is not None:
                        self.assertTrue(row[own] <= row[total] <= profile[whole], row)
        return {row["name"]: row for row in profile["rows"]}

    def column(self, key, *arguments, **options):
        return {name: row[key] for name, row in self.top(*arguments, **options).items()}

    def edges(self, *arguments):
        rows = self.table("calls", "--edges", *arguments)
        return {(row["caller"], row["callee"]): int(row["calls"]) for row in rows}

    def stacks(self, *arguments, **options):
        return stacks_of(self.json("calls", *arguments, **options)["calls"])

    def assertHas(self, actual, expected):
        self.assertEqual({key: actual.get(key, 0) for key in expected}, expected)

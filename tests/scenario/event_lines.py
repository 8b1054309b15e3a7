"""For the tests of readers: a trace's events as short lines, and the corpus's facts."""

import csv
import json

from support import CORPUS, Scenario

WORDS = {"register_write": "write", "register_value": "value"}


def describe(event, keys):
    """As "0x8000 thumb" for an instruction, or "store 4 0x100 = 0x1" for an effect."""
    kind = event["kind"]
    if kind == "instruction":
        words = [event["pc"] or "?", event["flags"]]
    elif kind == "trap":
        words = [kind, event["pc"], event["value"], event["text"], event["flags"]]
    else:
        size = event.get("size") if "address" in event else None
        words = [WORDS.get(kind, kind), size, event.get("register") or event["address"]]
        words += ["=", event["value"]] if event.get("value") else []
    words += [f"{key}={event[key]}" for key in keys if event.get(key) is not None]
    return " ".join(str(word) for word in words if word)


class ReaderScenario(Scenario):
    def events(self, *arguments):
        lines = self.output("dump", "-f", "jsonl", *arguments).splitlines()
        return [event for event in map(json.loads, lines) if event["kind"] != "text"]

    def info(self, *arguments):
        return json.loads(self.output("info", "-f", "json", *arguments))

    def assertEvents(self, trace, expected, *arguments, keys=()):
        """Also with CRLF, with empty rows, and in blocks of one line."""
        forms = [
            (trace, []),
            (trace, ["--debug-block-size=1", "-j2"]),
            (trace.replace("\n", "\r\n\r\n"), ["--debug-portable"]),
        ]
        for text, mode in forms:
            events = self.events("--strict", self.write("trace", text), *arguments, *mode)
            self.assertEqual([describe(event, keys) for event in events], expected, mode)

    def assertFacts(self, folder):
        with open(CORPUS / folder / "facts.tsv") as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertTrue(rows)
        for row in rows:
            with self.subTest(file=row["file"]):
                info = self.info(CORPUS / folder / row.pop("file"))
                del row["lines"]
                expected = {key: cell for key, cell in row.items() if cell[0] not in "-@"}
                self.assertEqual({key: str(info[key]) for key in expected}, expected)
                self.assertEqual(info["skipped_lines"], 0)

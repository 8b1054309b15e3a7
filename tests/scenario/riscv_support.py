"""Events in a short form, for the tests of the RISC-V readers."""

import csv
import io
import json
import re
import textwrap

from support import Scenario


def brief(event):
    """Such as "0x100 a0=0x5 late" or "0x104 store 0x2000/2=0x7"; "?" is what is not known."""
    pc, value = event["pc"] or "?", event["value"] or "?"
    access = f"{event['address'] or '?'}/{event['size'] or '?'}={value}"
    what = {
        "instruction": "",
        "register_write": f"{event['register']}={value}",
        "register_value": f"{event['register']}:{value}",
        "load": f"load {access}",
        "store": f"store {access}",
        "trap": f"trap {value}",
    }[event["kind"]]
    return " ".join(f"{pc} {what} {event['flags']}".split())


def lines(text):
    return textwrap.dedent(text).lstrip("\n")


class ReaderScenario(Scenario):
    def events(self, *arguments):
        rows = csv.DictReader(io.StringIO(self.output("dump", "-f", "csv", *arguments)))
        return [row for row in rows if row["kind"] != "text"]

    def info(self, *arguments):
        return json.loads(self.output("info", "-f", "json", *arguments))

    def assertReads(self, trace, expected, name="trace.log"):
        """Checks the events, in every reading mode and however the file was saved."""
        trace, expected = lines(trace), lines(expected).splitlines()
        path = self.write(name, trace)
        events = self.events("--strict", path)
        self.assertEqual([brief(event) for event in events], expected)
        self.assertSameInEveryMode("dump", "-f", "csv", path)
        untidy = "Booting...\r\n" + trace.replace("\n", "\r\n\r\n")
        self.assertEqual(self.events("--debug-block-size=1", self.write(name, untidy)), events)
        retyped = re.sub(r"  +", "\t", re.sub(r"(?<=0x)[0-9a-f]+", lambda m: m[0].upper(), trace))
        self.assertEqual([brief(e) for e in self.events(self.write(name, retyped))], expected)
        self.write(name, trace)
        return events

    def assertCutsInventNothing(self, form, trace, last_lines=1):
        """Whatever a cut in the last lines leaves was also in the whole trace."""
        trace = lines(trace)
        whole = {brief(event) for event in self.events(self.write("whole.log", trace))}
        # A cut may hide that an instruction trapped, but not make one up.
        whole |= {event.removesuffix(" unretired") for event in whole}
        start = len("".join(trace.splitlines(True)[:-last_lines]))
        for length in range(start, len(trace)):
            path = self.write("cut.log", trace[:length])
            found = {brief(event) for event in self.events("--trace-format", form, path)}
            self.assertLessEqual(found, whole, trace[start:length])

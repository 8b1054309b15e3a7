"""Gives exported files to their consumers, and reads what those print."""

import json
import os
import re
from collections import Counter, defaultdict, namedtuple

from profiles import ProfileScenario
from support import DATA

Slice = namedtuple("Slice", "track stack start end")
Coverage = namedtuple("Coverage", "lines functions branches")


def slices_of(edges):
    """Pairs (track, time, name or None) up, and fails unless they nest in order of time."""
    stacks, clocks, slices = defaultdict(list), Counter(), []
    for track, time, name in edges:
        assert time >= clocks[track], f"{track} goes back to {time}"
        clocks[track] = time
        if name is not None:
            stacks[track].append((name, time))
            continue
        stack = tuple(name for name, _ in stacks[track])
        slices.append(Slice(track, stack, stacks[track].pop()[1], time))
    assert not any(stacks.values()), "a slice never ends"
    return slices


def read_lcov(path):
    """The counts of each file, by the last part of its name."""
    files = {}
    for line in path.read_text(errors="surrogateescape").split("\n"):
        key, _, value = line.partition(":")
        if key == "SF":
            file = files[os.path.basename(value)] = Coverage({}, {}, defaultdict(list))
        elif key == "DA":
            number, hits = map(int, value.split(","))
            file.lines[number] = hits
        elif key == "FNDA":
            calls, name = value.split(",")
            file.functions[name] = int(calls)
        elif key == "BRDA":
            number, _, _, count = value.split(",")
            file.branches[int(number)].append(None if count == "-" else int(count))
    return files


class ExportScenario(ProfileScenario):
    def export(self, name, *arguments):
        self.tracegloss("export", *arguments, "-o", name)
        return self.scratch / name

    def tool(self, *words, **options):
        return self.output(*words[1:], program=words[0], **options)

    def folded(self, *arguments):
        lines = self.tracegloss("export", "-f", "folded", *arguments).stdout.decode().splitlines()
        stacks = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
        self.assertEqual(len(stacks), len(lines))
        return stacks

    def pprof(self, path, *options):
        """Flat and cumulative figures, by name."""
        words = "go", "tool", "pprof", "-top", "-nodefraction=0", "-unit=ns"
        rows = re.findall(
            r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*?)(?: \(\S*inline\))?$",
            self.tool(*words, *options, path),
        )
        return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    def callgrind(self, path, event, *options):
        """One event's figure, by function."""
        words = "callgrind_annotate", "--auto=no", "--threshold=100", f"--show={event}"
        done = self.tracegloss(*words[1:], *options, path, program=words[0])
        self.assertEqual(done.stderr, b"")
        figures = Counter()
        table = done.stdout.decode(errors="replace").split("file:function")[1]
        for count, name in re.findall(r"(?m)^ *([\d,]+) \(.*?%\) +.*?:(.*?)(?: \[.*\])?$", table):
            figures[name] += int(count.replace(",", ""))
        return figures

    def perfetto(self, *arguments):
        schema = f"--proto_path={DATA}/export", "--decode=Trace", "perfetto.proto"
        with self.export("run.pftrace", *arguments).open("rb") as file:
            text = self.tool("protoc", *schema, stdin=file)
        self.assertNotRegex(text, r"(?m)^ *\d+[: ]", "a field that the schema lacks")
        tracks, names, edges = {}, {}, []
        for packet in text.split("packet {")[1:]:
            fields = dict(re.findall(r"(?m)^ *(\w+): (.*)$", packet))
            name = fields.get("name", '""')[1:-1].encode().decode("unicode_escape")
            if "uuid" in fields:
                tracks[fields["uuid"]] = name
            if "iid" in fields:
                names[fields["iid"]] = name.encode("latin-1").decode()
            if "type" in fields:
                name = names[fields["name_iid"]] if fields["type"] == "TYPE_SLICE_BEGIN" else None
                edges.append((fields["track_uuid"], int(fields["timestamp"]), name))
        return slices_of((tracks[uuid], time, name) for uuid, time, name in edges)

    def chrome(self, *arguments):
        events = json.loads(self.export("run.json", *arguments).read_bytes())["traceEvents"]
        tracks = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
        return slices_of(
            (tracks[e["tid"]], round(e["ts"] * 1000), e["name"] if e["ph"] == "B" else None)
            for e in events
            if e["ph"] in "BE"
        )

    def timeline(self, *arguments):
        slices = self.chrome(*arguments)
        self.assertEqual(self.perfetto(*arguments), slices)
        return slices

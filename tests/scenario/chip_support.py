"""What the tests of N-Trace and E-Trace share: runs to encode, and what a capture decodes to."""

import functools
import json
import re
import sys

from support import ROOT, Scenario, read

sys.path.append(str(ROOT / "bench"))
from chip_encoders import TRAPS, ETrace, Kind, NTrace, Step, step_of

__all__ = ["ETrace", "Kind", "NTrace", "Step", "step_of"]

DEMO = ROOT / "examples" / "demo"
ELF, LOG = DEMO / "demo.elf", DEMO / "spike.log.zst"


@functools.cache
def demo_steps():
    """What Spike retired and its traps, from after its boot ROM into the final endless loop."""
    pattern = r"^core +0: (?:3 0x(8\w+) \(0x(\w+)\)|exception trap_machine_ecall, epc 0x(\w+))"
    steps = []
    for pc, word, trapped in re.findall(pattern, read(LOG).decode(), re.MULTILINE):
        if trapped:
            steps.append(Step(int(trapped, 16), 0, Kind.EXCEPTION, 11))
        elif steps and steps[-1].pc == int(pc, 16):
            break
        else:
            steps.append(step_of(int(pc, 16), int(word, 16), 32))
    return steps


def retired(steps):
    """The PCs that a capture of these steps stands for."""
    return [step.pc for step in steps[:-1] if step.kind not in TRAPS]


def options(**settings):
    return [f"--trace-option={key.replace('_', '-')}={value}" for key, value in settings.items()]


class ChipScenario(Scenario):
    def capture(self, messages):
        return self.write("capture", b"".join(messages))

    def flows(self, *arguments):
        """For each hart its PCs, with the words "gap" and "restart" between them."""
        flows = {}
        for line in self.output("dump", "-f", "csv", *arguments).splitlines()[1:]:
            kind, _, hart, _, _, pc, _ = line.split(",", 6)
            if kind != "trap":
                flows.setdefault(int(hart), []).append(int(pc, 16) if pc else kind)
        return flows

    def info(self, *arguments):
        return json.loads(self.output("info", "-f", "json", *arguments))

    def assertSameFlow(self, actual, expected):
        for index, (ours, theirs) in enumerate(zip(actual, expected)):
            if ours != theirs:
                self.fail(f"step {index} is {ours}, not {theirs}")
        self.assertEqual(len(actual), len(expected))

    def proposal(self, *arguments):
        """The options that the refusal of a capture names."""
        message = self.messages("top", *arguments, status=2)
        self.assertIn("other settings fit; try: ", message)
        return re.findall(r"--trace-option|(?<=--trace-option )\S+", message)

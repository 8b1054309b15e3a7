"""annotate without an ELF file, on a trace that names its functions."""

from support import Scenario


class Names(Scenario):
    def test_gem5(self):
        places = [(0x10200, "main"), (0x10204, "main+4"), (0x10100, "_Z4stepi")]
        trace = "".join(
            f"   {n}000: system.cpu: T0 : {pc:#x} @{name}    : addi a0, a0, 1    : IntAlu :\n"
            for n, (pc, name) in enumerate(places, 1)
        )
        lines = self.output("annotate", self.write("gem5.out", trace)).splitlines()
        self.assertEqual(len(lines), 5)
        self.assertEqual([lines[0], lines[3]], ["#; main (??:0)", "#; step(int) (??:0)"])

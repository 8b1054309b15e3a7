"""Listings and backtraces have short names, and what programs read has whole ones."""

from image_support import Images

WHOLE = "Pool<int>::take(char const*)"
SOURCE = """.option norvc
.globl _start
_start: nop
.type _ZN4PoolIiE4takeEPKc,@function
_ZN4PoolIiE4takeEPKc: nop
.size _ZN4PoolIiE4takeEPKc,4
"""


class ShortNames(Images):
    def setUp(self):
        super().setUp()
        self.riscv(self.write("p.s", SOURCE), "-Wl,-Ttext=0x10000", "-o", "elf")
        for name, value in (("log", 1), ("other", 2)):
            self.write(name, f"core   0: 3 0x00010004 (0x00000013) x10 {value:#010x}\n")

    def test_dump(self):
        self.assertIn(" Pool::take ", self.output("dump", "elf", "log"))
        self.assertIn(WHOLE, self.output("dump", "elf", "log", "--full-names"))
        self.assertIn(WHOLE, self.output("dump", "elf", "log", "-f", "csv"))

    def test_backtraces(self):
        diff = "diff", "elf", "log", "other"
        self.assertIn("Pool::take (p.s:5)", self.output(*diff, status=1))
        self.assertIn(WHOLE, self.output(*diff, "--full-names", status=1))

"""A command line for every command, view and form, over small inputs of every kind."""

import gzip
import lzma
import os

import fail_trace
import jitlog_writer
from dwarf_writer import CODE, elf
from support import DATA, EXAMPLE, Scenario, read

LINES = """
annotate demo.elf spike --objdump=./objdump --source-dir=src
annotate demo.elf spike.gz --objdump=./objdump --source-dir=src --diff
annotate snitch.elf snitch --keep-time --from=insn:2 --to=opcode:0x1
dump demo.elf spike.xz --objdump=./objdump
dump snitch -f jsonl
dump snitch.elf snitch -f csv
dump demo.elf calls
dump symbols addresses
dump fail
info demo.elf spike
info demo.elf calls -f json
info jit
info pprof
top demo.elf spike --inside=main
top demo.elf spike --by=line --inline -f csv
top demo.elf spike --by=file -f json
top demo.elf spike --by=address --objdump=./objdump
top snitch.elf snitch --by=mnemonic
top demo.elf spike --source=check_WORD --source-dir=src --objdump=./objdump
top demo.elf --base spike other --threshold=1%
top demo.elf --base pprof other -f csv
top demo.elf spike other pprof -j1
top --files-from list --by=line
top symbols addresses --by=line
calls demo.elf spike
calls library.so library.calls
calls demo.elf calls -f csv
calls demo.elf spike -f json
calls demo.elf spike --edges
calls demo.elf calls --edges -f csv
times demo.elf spike --elapsed
times demo.elf calls -f csv
times demo.elf spike -f json
crash demo.elf spike --source-dir=src
crash demo.elf spike -f json
sections snitch snitch
sections demo.elf spike --marker=main -f json
export demo.elf spike -f folded --inline
export demo.elf spike -f svg
export demo.elf spike -fpprof
export demo.elf spike -f callgrind
export demo.elf spike -f perfetto
export demo.elf calls -f chrome
export demo.elf spike -f lcov
report demo.elf spike --source-dir=src --objdump=./objdump
report jit
diff demo.elf spike other --source-dir=src --objdump=./objdump
diff demo.elf spike other --objdump=./objdump -f json
diff snitch.elf snitch snitch.cut --ignore-counters
mem demo.elf spike
mem demo.elf spike -f csv
mem demo.elf spike -f json
mem demo.elf spike --at=g_WORD
mem demo.elf spike --at=g_stats --last -f csv
faults demo.elf spike
faults demo.elf spike -f json
faults demo.elf spike --intervals
faults demo.elf spike --registers
faults demo.elf spike --registers --pilots
faults fail --intervals -f tsv --memorymap map --cover-memorymap
jit jit
jit jit -f json
jit jit --show=guards
jit jit --show=costs
jit jit --show=source
jit jit --show=ops --query=op("int_add")
jit jit --show=ops --trace=4 --code --objdump=./objdump
symbolize demo.elf 0x800001f8 0x80000212 0x80004000 0x80004108
symbolize demo.elf -f json
replay demo.elf spike
compat addr2line -afipC -e demo.elf
compat annotate.py snitch.elf snitch -o /dev/stdout
compat annotate.py snitch.elf snitch -d -o /dev/stdout
compat cyg-resolve.pl demo.elf calls
compat dump-trace fail
compat dump-trace.py fail
compat extract-samples.pl -v -symbol-file symbols -addr-file addresses
"""

# For the commands that read addresses, and for replay.
QUESTIONS = b"0x800001f8\n0x80004000\n$c#63$g#67$bs#d5$m80004000,4#59$bc#c5\n"


def renamed(path, word, *names):
    contents = path.read_bytes()
    for name in names:
        contents = contents.replace(name, word)
    return contents


def jit_log():
    steps = [3, jitlog_writer.call("WORD_"), jitlog_writer.guard(0xC0, kind="WORD_")]
    log = jitlog_writer.sample(machine="x86_64WORD_").source("WORD_.py", {3: "WORD_"})
    log.header([*jitlog_writer.OPS, "WORD_"]).start(4, driver="WORD_").stage("opt", "WORD_")
    log.at(3, scope="WORD_", opcode="WORD_", file="WORD_.py").op("WORD_").op("int_add", "WORD_,1")
    log.op(*steps[1]).op(*steps[2]).stage("asm").addresses(0x4000).op("WORD_").code(0, b"\x90")
    return bytes(log.count("e", 4, 9))


def inputs(word):
    """The files by name, with the five bytes of `word` wherever their maker chooses the text."""
    demo = renamed(DATA / "mem" / "demo-rv32.elf", word, b"limit", b"count", b"main.")
    commits = read(DATA / "mem" / "demo-rv32.commits.log.zst").splitlines(True)
    spike = b"".join([*commits[:30], b"WORD_\n", *commits[21340:21400]])
    snitch = b"".join((EXAMPLE / "trace.txt").read_bytes().splitlines(True)[:40])
    snitch = snitch.replace(b"addi ", b"WORD_", 1).replace(b"(wrb)", b"WORD_", 1) + b"WORD_\n"
    files = {
        "demo.elf": demo.replace(b"over_" + word, b"_Z5" + word + b"ii"),
        "snitch.elf": renamed(EXAMPLE / "program.elf", word, b"crt0.", b"harti"),
        "spike": spike,
        "other": spike.replace(b"0x000000c8", b"0x00000064"),
        "snitch": snitch,
        "snitch.cut": b"".join(snitch.splitlines(True)[:6]),
        "calls": b"# tracegloss call log 1\n# image 0x0 /WORD_\nWORD_\n"
        b"+ 0 0x800001f8 0x80000212 1 10\n- 0 0x800001f8 0x80000212 1 20\n",
        "library.so": elf([("WORD_", CODE + 0x34, 16)], kind=3),
        "library.calls": b"# tracegloss call log 1\n# image 0x70000 /WORD_library.so\n"
        b"+ 0 0x71034 0x10 1 10\n",
        "symbols": b"\n71001004:\nWORD_.c(1)\n(71001000)   WORD_!WORD_+0x4\n"
        b"\n71001014:\nb.c(2)\n(71001010)   dynamorio!plain+0x4\n",
        "addresses": b"71001004 70 1.00\n71001014 30 1.00\n",
        "fail": fail_trace.framed(
            [fail_trace.instruction(0x100, 1), fail_trace.access(0x100, fail_trace.READ, 0x200, 4)]
        ),
        "list": b"WORD_pprof\nWORD_demo.elf\nWORD_other\n",
        "map": b"0x200 8\n",
        "jit": jit_log(),
    }
    files = {name: contents.replace(b"WORD_", word) for name, contents in files.items()}
    packed = {"spike.gz": gzip.compress(files["spike"]), "spike.xz": lzma.compress(files["spike"])}
    return files | packed


class EveryCommand(Scenario):
    def command_lines(self, word=b"limit"):
        """Writes the inputs, whose names begin with the word too, and returns the arguments."""
        prefix, files = os.fsdecode(word), inputs(word)
        for name, contents in files.items():
            self.write(prefix + name, contents)
        self.tracegloss(
            "export", prefix + "demo.elf", prefix + "spike", "-fpprof", "-o", prefix + "pprof"
        )
        names = {*files, "pprof"}
        self.write(f"src/{prefix}c", (word + b";\n") * 60)
        addresses = [0x4000, *range(0x80000200, 0x80000240, 2)]
        listing = b"".join(b" %x:\t%s\n" % (address, word) for address in addresses)
        self.write("objdump", b"#!/bin/sh\necho '%s'\n" % listing).chmod(0o755)
        return [
            [command, *(prefix + w if w in names else w.replace("WORD", prefix) for w in words)]
            for command, *words in map(str.split, LINES.strip().splitlines())
        ]

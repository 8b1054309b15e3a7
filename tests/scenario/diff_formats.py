"""One small RV32 run, written in every format that `diff` takes.

A line is a list of pieces: fixed text, and `Field`s that a test may change, drop or add to.
"""

import functools
from dataclasses import dataclass

import fail_trace

START, DATA = 0x80000000, 0x80001000
NAMES = {5: "t0", 6: "t1", 7: "t2", 10: "a0", 11: "a1"}


@dataclass
class Step:
    word: int
    text: str
    reads: dict
    write: tuple = None  # register, value
    access: tuple = None  # "load" or "store", address, size, value
    csr: int = None  # written to mscratch
    pc: int = 0


@dataclass
class Field:
    kind: str
    form: str  # with a place for the number
    number: int
    extra: str = ""  # another item of this kind, which the instruction does not have
    bit: int = 0  # to flip for a change, where the usual one does not suit

    def __str__(self):
        return self.form.format(self.number)


def make_run():
    steps = [Step(0x800012B7, "lui t0, 0x80001", {}, (5, DATA))]
    for n in 0x123, 0x456:
        word = n << 20 | 0x313
        steps += [
            Step(word, f"addi t1, zero, {n}", {}, (6, n)),
            Step(0x0062A023, "sw t1, 0(t0)", {5: DATA, 6: n}, None, ("store", DATA, 4, n)),
            Step(0x00629223, "sh t1, 4(t0)", {5: DATA, 6: n}, None, ("store", DATA + 4, 2, n)),
            Step(0x0002A383, "lw t2, 0(t0)", {5: DATA}, (7, n), ("load", DATA, 4, n)),
            Step(0x00730533, "add a0, t1, t2", {6: n, 7: n}, (10, 2 * n)),
            Step(0x34051073, "csrrw zero, mscratch, a0", {10: 2 * n}, csr=2 * n),
        ]
    steps += [Step(0x13, "addi zero, zero, 0", {}), Step(0x6F, "jal zero, 0", {})]
    for n, step in enumerate(steps):
        step.pc = START + 4 * n
    return steps


RUN = make_run()


def pc(step, form="{:08x}"):
    return Field("pc", form, step.pc)


def opcode(step, form="{:08x}"):
    return Field("opcode", form, step.word)


def write(step, form):
    """`form` has the register's {x} or {name}, and then {{}} for the value."""
    if not step.write:
        return []
    number, value = step.write
    extra = form.format(x=11, name="a1").format(9)
    return [Field("register", form.format(x=number, name=NAMES[number]), value, extra)]


def reads(step, form):
    return [Field("operand", form.format(x=r, name=NAMES[r]), v) for r, v in step.reads.items()]


def spike(step, _):
    line = [
        "core   0: 3 0x",
        pc(step),
        " (0x",
        opcode(step),
        ")",
        *write(step, " x{x:<2} 0x{{:08x}}"),
    ]
    if step.csr:
        line += [Field("csr", " c832_mscratch 0x{:08x}", step.csr, " c833_mepc 0x00000000")]
    if step.access:
        kind, address, size, value = step.access
        line += [Field("address", " mem 0x{:08x}", address, " mem 0x80002000")]
        line += [Field("data", f" 0x{{:0{2 * size}x}}", value)] * (kind == "store")
    return line


def spike_fetches(step, _):
    return ["core   0: 0x", pc(step), " (0x", opcode(step), f") {step.text}"]


def ibex(step, n):
    text = step.text.replace(" ", "\t", 1).replace(" ", "")
    line = [f"{20 * n:15}\t{n:10}\t", pc(step), "\t", opcode(step), f"\t{text}\t"]
    line += reads(step, " x{x}:0x{{:08x}}") + write(step, " x{x}=0x{{:08x}}")
    if step.access:
        kind, address, size, value = step.access
        line += [Field("address", " PA:0x{:08x}", address)]
        line += [Field("data", f" {kind}:0x{'??' * (4 - size)}{{:0{2 * size}x}}", value)]
    return line


def cv32e40p(step, n):
    line = [f"{10 * n}.000 ns {n} ", pc(step), " ", opcode(step), f"     {step.text}  "]
    line += write(step, " x{x}={{:08x}}") + reads(step, " x{x}:{{:08x}}")
    return line + ([Field("address", " PA:{:08x}", step.access[1])] if step.access else [])


def cva6(step, n):
    line = [f"{10 * n}ns {n} M ", pc(step), " 0 ", opcode(step), f" {step.text}  "]
    line += write(step, " {name}  :{{:016x}}") + reads(step, " {name}  :{{:016x}}")
    return line + ([Field("address", " VA: {:08x}", step.access[1])] if step.access else [])


def cva6_dasm(step, n):
    return [f"{n:20} 0x", pc(step), " M (0x", opcode(step), ") DASM(0)"]


def rocket(step, n):
    line = [f"C0: {3 * n} [1] pc=[", pc(step), "]"]
    line += [
        f.__class__(f.kind, f.form, f.number) for f in write(step, " W[r{x:2}={{:08x}}][1]")
    ] or [" W[r 0=00000000][0]"]
    line += (reads(step, " R[r{x:2}={{:08x}}]") + [" R[r 0=00000000]"] * 2)[:2]
    return [*line, " inst=[", opcode(step), "]"]


def gem5(step, n):
    line = [f"{1000 * n}: system.cpu: T0 : 0x", pc(step), f"    : {step.text} : "]
    kind, address, _, value = step.access or [None] * 4
    line += [{"load": "MemRead", "store": "MemWrite", None: "IntAlu"}[kind] + " : "]
    if step.write or kind:
        line += [
            Field("register", " D=0x{:016x}", step.write[1])
            if step.write
            else Field("data", " D=0x{:016x}", value)
        ]
    return line + ([Field("address", " A=0x{:x}", address)] if kind else [])


def execlog(step, _):
    line = ["0, 0x", pc(step), ", 0x", opcode(step), f', "{step.text}"']
    if step.access:
        kind, address = step.access[:2]
        line += [Field("address", f", {kind}, 0x{{:08x}}", address, ", store, 0x80002000")]
    return line + write(step, ", {name} -> 0x{{:08x}}")


def qemu(step, n):
    """With `-d in_asm,exec,cpu`: several lines, and the state before the instruction."""
    state = dict(earlier.write for earlier in RUN[:n] if earlier.write)
    csr = [0, *(earlier.csr for earlier in RUN[:n] if earlier.csr)][-1]
    line = [f"----------------\nIN: \n0x{step.pc:x}:  ", opcode(step), f"  {step.text}\n\n"]
    line += [f"Trace 0: 0x7f0000{n:02x}0100 [00000000/{step.pc:x}/00000000/ff000201]\n"]
    line += [f" pc       {step.pc:x}", Field("dumped csr", "\n mscratch {:08x}", csr)]
    for r in range(32):
        field = Field("dump", f"\n x{r}/r{r} {{:08x}}", state.get(r, 0))
        line += [field if r in state else str(field)]
    return line


def banshee(step, n):
    line = [f"{n + 1:08} {n + 1:08} 0000 ", pc(step), " "]
    if step.access:
        kind, address = step.access[:2]
        line += [Field("address", " RA:{:08x}" if kind == "load" else " WA:{:08x}", address)]
    line += reads(step, " x{x}:{{:08x}}") + write(step, " x{x}={{:08x}}")
    return [*line, f"  # {step.text}"]


def snitch(step, n):
    line = [f"{10 * n + 10} {n + 1} M 0x", pc(step), f" {step.text} #; "]
    line += reads(step, "{name}  = {{}}, ")
    kind, address, size, value = step.access or [None] * 4
    place = Field("address", f"{'Word' if size == 4 else 'Half'}[0x{{:08x}}]", address)
    if kind == "store":
        return [*line, Field("data", "{} ~~> ", value), place]
    if kind == "load":
        late = f"\n{10 * n + 15} {n + 1} M #; "
        return [*line, "t2  <~~ ", place, late, Field("register", "(lsu) t2  <-- {}", value)]
    return line + [Field(f.kind, f.form, f.number) for f in write(step, "(wrb) {name}  <-- {{}}")]


def snitch_dasm(step, n):
    def signal(kind, name, number):
        return Field(kind, f"'{name}': {{:#x}}, ", number)

    start = f"{10 * n + 10} {n + 1} 3 0x"
    line = [start, pc(step), " DASM(", opcode(step), ") #; {'source': 0x0, 'stall': 0x0, "]
    for (number, value), port, place in zip(step.reads.items(), "ab", "12"):
        name = "gpr_rdata_1" if step.access and port == "b" else f"op{port}"
        line += [f"'op{port}_select': {int(name[0] == 'o'):#x}, 'rs{place}': {number:#x}, "]
        line += [signal("data" if name[0] == "g" else "operand", name, value)]
    kind, address, size, value = step.access or [None] * 4
    if kind:
        line += [f"'is_{kind}': 0x1, 'ls_size': {size // 2:#x}, "]
        line += [signal("address", "alu_result", address)]
    if kind == "load":
        line += [f"'rd': 0x7, }}\n{start}{step.pc + 4:08x} DASM(00000000) #; {{'source': 0x0, "]
        line += ["'stall': 0x1, 'retire_load': 0x1, 'lsu_rd': 0x7, "]
        line += [signal("register", "ld_result_32", value)]
    elif step.write:
        line += [f"'write_rd': 0x1, 'rd': {step.write[0]:#x}, "]
        line += [signal("register", "writeback", step.write[1])]
    return [*line, "}"]


def whisper(step, n):
    line = [f"#{n + 1} 0 ", pc(step), " ", opcode(step)]
    more = f"  {step.text}  +\n" + "".join(map(str, line))
    kind, address, _, value = step.access or [None] * 4
    if kind == "store":
        line += [" m", Field("address", " {:08x}", address)]
        line += [Field("data", " {:08x}", value, f"{more} m 80002000 00000000")]
    elif step.csr:
        line += [" c 0340", Field("csr", " {:08x}", step.csr, f"{more} c 0305 00000000")]
    elif step.write:
        line += [" r", Field("register", " {:02x}", step.write[0], bit=16)]
        line += [Field("register", " {:08x}", step.write[1], f"{more} r 0b 00000009")]
    else:
        line += [" r 00 00000000"]
    line += [f"  {step.text}"]
    return line + ([Field("address", " [0x{:x}]", address)] if kind == "load" else [])


def whisper_csv(step, _):
    line = [pc(step, "{:x}"), ",", opcode(step, "{:x}"), ","]
    if step.write:
        line += [Field("register", f"x{step.write[0]}={{:x}}", step.write[1], ";x11=9")]
    line += [Field("csr", "c832={:x}", step.csr, ";c773=0")] if step.csr else []
    line += [",,"]
    kind, address, _, value = step.access or [""] * 4
    line += [Field("address", "{:x}", address)] if kind else []
    line += [Field("data", "={:x}", value, ";80002000=0")] if kind == "store" else []
    return [*line, f",{kind[:1]},m,,{step.text.replace(',', ';')}"]


def veer(step, n):
    line = [f"{3 * n + 3:10} : #{n + 1} 0 ", pc(step), " ", opcode(step)]
    result = write(step, " {name}={{:08x}}")
    if step.access and step.write:
        return [*line, f" ; {step.text}\n{3 * n + 4:10} : ", *result, " ; nbL"]
    line += [Field("csr", " c340={:08x}", step.csr, " c305=00000000")] if step.csr else result
    return [*line, f" ; {step.text}"]


def nemu(step, _):
    top, rest = step.word >> 16, f" {step.word >> 8 & 255:02x} {step.word & 255:02x}"
    return [
        "0x",
        pc(step),
        f": {top >> 8:02x}",
        Field("opcode", " {:02x}", top & 255, bit=16),
        rest,
        f" {step.text}",
    ]


def sail(step, n):
    line = [f"mem[X,0x{step.pc:09X}] -> 0x{step.word & 0xFFFF:04X}\n[{n}] [M]: 0x"]
    line += [pc(step, "{:08X}"), " (0x", opcode(step, "{:08X}"), f") {step.text}"]
    if step.access:
        kind, address, size, value = step.access
        letter, arrow = ("R", "->") if kind == "load" else ("W", "<-")
        line += [f"\nmem[{letter},", Field("address", "0x{:09X}", address), f"] {arrow}"]
        line += [Field("data", f" 0x{{:0{2 * size}X}}", value, "\nmem[W,0x080002000] <- 0x00")]
    if step.csr:
        form = "\nCSR mscratch (0x340) <- 0x{:08X}"
        line += [Field("csr", form, step.csr, "\nCSR mtvec (0x305) <- 0x00000000")]
    return line + write(step, "\nx{x} <- 0x{{:08X}}")


def ovpsim(step, n):
    line = [f"Info {n + 1}: 'riscvOVPsim/cpu', 0x", pc(step, "{:016x}"), "(f): Machine "]
    line += [opcode(step), f" {step.text}"]
    state = dict(earlier.write for earlier in RUN[:n] if earlier.write)
    if step.csr:
        before = [0, *(earlier.csr for earlier in RUN[:n] if earlier.csr)][-1]
        line += [Field("csr", f"\nInfo   mscratch {before:08x} -> {{:08x}}", step.csr)]
    before = state.get(step.write[0], 0) if step.write else 0
    return line + write(step, f"\nInfo   {{name}} {before:08x} -> {{{{:08x}}}}")


def renode(step, _):
    line = ["0x", pc(step), ":   ", opcode(step), f"       {step.text}"]
    if step.access:
        kind, address, _, value = step.access
        line += [f"\nMemory{'Read' if kind == 'load' else 'Write'} with address "]
        line += [Field("address", "0x{:X}", address)]
        extra = "\nMemoryWrite with address 0x80002000, value 0x0"
        line += [Field("data", ", value 0x{:X}", value, extra)]
    return line


def described(step):
    """The fields as words, for `contents_of` to turn into a format that has no lines."""
    line = [pc(step, " pc={:x}"), opcode(step, " opcode={:x}")]
    if step.access:
        kind, address, size, value = step.access
        line += [f" {kind}={size}", Field("address", " at={:x}", address)]
        line += [Field("data", " data={:x}", value)]
    return line


def renode_binary(step, _):
    return ["RENODE", *described(step)]


def renode_record(shown):
    """A field that was dropped takes its bytes along."""

    def packed(key, size):
        return shown[key].to_bytes(size, "little") if key in shown else b""

    record = packed("pc", 4) + b"\4" + packed("opcode", 4)
    if "load" in shown or "store" in shown:
        record += bytes([1, 3 if "store" in shown else 2])
        record += packed("at", 8) + packed("data", 8) + packed("at", 8)
    return record + b"\0"


def vcd(step, _):
    return ["VCD", *described(step), *write(step, " rd={x:x} result={{:x}}")]


RVFI = {"pc": "pc_rdata", "opcode": "insn", "rd": "rd_addr", "result": "rd_wdata"}
RVFI |= {"at": "mem_addr", "load": "mem_rmask", "store": "mem_wmask"}
RVFI |= {"loaded": "mem_rdata", "stored": "mem_wdata"}


def waveform(steps):
    """A signal is undefined if its field does not apply, or was dropped."""
    text = "$timescale 1ns $end\n$scope module core $end\n"
    text += "$var wire 1 c clk $end\n$var wire 1 v rvfi_valid $end\n"
    for key, name in RVFI.items():
        width = {"rd": 5, "load": 4, "store": 4}.get(key, 32)
        text += f"$var wire {width} {key} rvfi_{name} $end\n"
    text += "$upscope $end\n$enddefinitions $end\n"
    for n, shown in enumerate(steps):
        masks = {kind: (1 << shown.get(kind, 0)) - 1 for kind in ("load", "store")}
        changes = {**dict.fromkeys(RVFI), "rd": 0, **shown, **masks}
        if "data" in shown:
            changes["loaded" if masks["load"] else "stored"] = changes.pop("data")
        text += f"#{10 * n}\n0c\n1v\n" + "".join(
            f"bx {key}\n" if value is None else f"b{value:b} {key}\n"
            for key, value in changes.items()
        )
        text += f"#{10 * n + 5}\n1c\n"
    return text + f"#{10 * len(steps)}\n0c\n"


def lines(step, n):
    pattern = "{pc} {opcode} x{rd:d} {rd_value} {read_mask} {write_mask} {address} {value}"
    line = [f"# tracegloss pattern={pattern}\n"] * (n == 0) + [pc(step), " ", opcode(step)]
    line += write(step, " x{x} {{:08x}}") or [" x0 00000000"]
    kind, address, size, value = step.access or [None] * 4
    if not kind:
        return [*line, " 0 0 00000000 00000000"]
    mask = (1 << size) - 1
    line += [f" {mask:x} 0" if kind == "load" else f" 0 {mask:x}"]
    line += [Field("address", " {:08x}", address)]
    return [*line, Field("data", " {:08x}", value) if kind == "store" else " 00000000"]


def fail(step, _):
    """A description, which `contents_of` turns into the binary records."""
    line = ["FAIL", pc(step, " ip={:x}")]
    if step.access:
        kind, address, size, value = step.access
        line += [f" {kind}={size}", Field("address", " at={:x}", address)]
        line += [Field("data", " data={:x}", value)]
    return line


def words_of(line):
    return {key: int(value, 16) for key, value in (word.split("=") for word in line.split()[1:])}


def fail_records(line):
    shown = words_of(line)
    yield fail_trace.instruction(shown.get("ip"), 1)
    data = fail_trace.extension(shown["data"]) if "data" in shown else b""
    for kind, code in ("load", fail_trace.READ), ("store", fail_trace.WRITE):
        if kind in shown and "at" in shown:
            yield fail_trace.access(shown.get("ip"), code, shown["at"], shown[kind], None, data)


def lackey(step, _):
    line = ["I  ", pc(step), ",4"]
    if step.access:
        kind, address, size, _ = step.access
        letter = kind[0].upper()
        line += [Field("address", f"\n {letter} {{:08x}},{size}", address, "\n S 80002000,4")]
    return line


def tarmac(step, n):
    """Only an Arm core writes it, so it has no opcodes or registers in common with the others."""
    line = [
        f"{n} clk IT ({n}) ",
        pc(step),
        " ",
        Field("opcode", "{:08x}", 0xE1A00000),
        " A svc : op",
    ]
    if step.access:
        kind, address, size, value = step.access
        line += [
            f"\n{n} clk M{'R' if kind == 'load' else 'W'}{size}",
            Field("address", " {:08x}", address),
        ]
        line += [Field("data", f" {{:0{2 * size}x}}", value)]
    return line + write(step, f"\n{n} clk R r{{x}} {{{{:08x}}}}")


def pcs(step, _):
    return [pc(step)]


def pc_sp(step, _):
    return [pc(step), " 8001fff0"]


RISCV = [spike, spike_fetches, ibex, cv32e40p, cva6, cva6_dasm, rocket, gem5, execlog, qemu]
RISCV += [banshee, snitch, snitch_dasm, whisper, whisper_csv, veer, nemu, sail, ovpsim]
RISCV += [renode, renode_binary, vcd, lines]
NEUTRAL = [lackey, fail, pcs, pc_sp]
PAIRS = [(a, b) for a in RISCV + NEUTRAL for b in RISCV + NEUTRAL]
PAIRS += [(tarmac, tarmac), *((tarmac, b) for b in NEUTRAL), *((a, tarmac) for a in NEUTRAL)]


@functools.cache
def lines_of(form):
    return [form(step, n) for n, step in enumerate(RUN)]


def contents_of(log):
    texts = ["".join(map(str, line)) + "\n" for line in log]
    if texts[0].startswith("VCD"):
        return waveform([words_of(text) for text in texts])
    if texts[0].startswith("RENODE"):
        records = b"".join(renode_record(words_of(text)) for text in texts)
        return b"ReTrace\5\4\1\1\x0friscv32 rv32imc" + records
    if texts[0].startswith("FAIL"):
        return fail_trace.framed(record for text in texts for record in fail_records(text))
    return "".join(texts)

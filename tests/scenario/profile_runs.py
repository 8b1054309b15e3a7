"""Small freestanding programs, built and run under QEMU for the tests of profiles."""

import subprocess

PCS = "--trace-format=pcs"
EXIT = '__asm__ volatile("mov $60, %eax; xor %edi, %edi; syscall");'


def build_and_run(folder, sources, *flags):
    """The x86-64 program of these sources, {name: text}, and QEMU's log of its run."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    elf, log = folder / "program.elf", folder / "qemu.log"
    compiled = [name for name in sources if name.endswith(".c")]
    compiler = "gcc", "-g", "-static", "-nostdlib", *flags
    subprocess.run([*compiler, *compiled, "-o", elf], cwd=folder, check=True)
    qemu = "qemu-x86_64", "-d", "in_asm,exec,nochain", "-D", log, elf
    subprocess.run(qemu, check=True, timeout=20)
    return elf, log

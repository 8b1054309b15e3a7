"""Runs the commands of the README and docs/recipes.md, and checks the output that they show."""

import os
import re
import shutil

from support import ROOT, TRACEGLOSS, Scenario

TOOLS = {
    "qemu-system-riscv32": "qemu-system-riscv32",
    "gdb-multiarch": "gdb-multiarch",
    "build.sh": "riscv64-unknown-elf-gcc",
}


def transcript(text):
    """Each command of the console blocks, with the output shown for it."""
    for block in re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            yield step.split("\n", 1)


def pattern_of(shown):
    """A line of `...` stands for any lines, and `...` within a line for any part of it."""
    return "".join(
        r"(.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in shown.splitlines(True)
    )


class Transcripts(Scenario):
    def follow(self, text, folder):
        steps = list(transcript(text))
        self.assertTrue(steps)
        for word, tool in TOOLS.items():
            if any(word in command for command, _ in steps) and not shutil.which(tool):
                self.skipTest(f"needs {tool}")
        environment = {**os.environ, "PATH": f"{TRACEGLOSS.parent}:{os.environ['PATH']}"}
        for command, shown in steps:
            stated = re.search(r"# exit status (\d)", command)
            done = self.tracegloss(
                "-c",
                command,
                program="sh",
                cwd=folder,
                env=environment,
                status=int(stated[1]) if stated else 0,
            )
            output = done.stdout.decode()
            self.assertTrue(re.fullmatch(pattern_of(shown), output), f"{command}\n{output}")
            self.assertNotIn(b"tracegloss: warning", done.stderr, command)

    def test_the_readme(self):
        self.follow((ROOT / "README.md").read_text(), ROOT)

    def test_each_task_by_itself(self):
        for number, task in enumerate((ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]):
            with self.subTest(task=task.split("\n")[0]):
                folder = self.scratch / str(number)
                shutil.copytree(ROOT / "examples" / "demo", folder, copy_function=shutil.copyfile)
                self.follow(task, folder)

"""Runs the commands of the pages that use examples/firmware, and checks the output they show."""

import shutil

import test_recipes
from firmware import FIRMWARE, FirmwareScenario
from firmware_steps import steps
from support import ROOT

PAGES = [ROOT / "docs" / "firmware.md"]


class Guide(FirmwareScenario):
    follow = test_recipes.Transcripts.follow

    def test_each_console_block_shows_the_real_output(self):
        self.need("qemu-system-arm", "clang", "ld.lld")
        for page in PAGES:
            folder = self.scratch / page.stem
            shutil.copytree(FIRMWARE, folder, copy_function=shutil.copyfile)
            self.follow(page.read_text(), folder)


class Recordings(FirmwareScenario):
    def test_a_recording_gives_the_figures_of_single_steps(self):
        commands = "top --by=task", "calls", "crash", "export -flcov", "export -fchrome", "mem"
        for port in "cortex-m", "rv32":
            elf, log, _ = steps(port)
            recording = self.record(port, elf, "--memory")
            for words in map(str.split, commands):
                with self.subTest(port=port, command=words):
                    self.assertEqual(self.output(*words, recording), self.output(*words, elf, log))

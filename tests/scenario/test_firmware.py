"""Runs the commands of the pages that use examples/firmware, and checks the output they show."""

import shutil

import test_recipes
from firmware import FIRMWARE, FirmwareScenario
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

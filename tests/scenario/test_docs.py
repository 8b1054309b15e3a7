"""The manual: its links lead somewhere, its tables are complete, and its examples are true."""

import re

import test_firmware
import test_recipes
from support import ROOT, Scenario

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "examples").rglob("*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Pages(Scenario):
    def test_links_lead_somewhere(self):
        broken, reached = [], set()
        for page in PAGES:
            for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
                path, _, anchor = link.partition("#")
                target = (page.parent / path).resolve() if path else page
                reached.add(target)
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {link}")
        self.assertEqual(broken, [])
        self.assertEqual({path for path in DOCS.rglob("*.*") if path not in reached}, set())

    def test_every_command_and_format_is_in_its_table(self):
        for heading, page in ("Commands", ROOT / "README.md"), ("formats", DOCS / "formats.md"):
            listed = re.search(rf"{heading}:\n((  .*\n)+)", self.output("--help"))[1]
            first_cells = " ".join(re.findall(r"^\|(.*?)\|", page.read_text(), re.MULTILINE))
            for name in re.findall(r"(?m)^  (\S+)" if heading == "Commands" else r"\S+", listed):
                self.assertIn(f"`{name}`", first_cells)


class Examples(Scenario):
    follow = test_recipes.Transcripts.follow

    def test_each_console_block_shows_the_real_output(self):
        """They run in examples/demo itself, so only those of recipes.md may write files."""
        pages = [page for page in DOCS.rglob("*.md") if "```console" in page.read_text()]
        pages.remove(DOCS / "recipes.md")
        pages.remove(DOCS / "formats/waves.md")
        pages = [page for page in pages if page not in test_firmware.PAGES]
        self.assertTrue(pages)
        for page in pages:
            with self.subTest(page=page.name):
                self.follow(page.read_text(), ROOT / "examples" / "demo")

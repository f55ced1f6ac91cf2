"""The manual, followed as it is printed. tests/docs/run starts this."""

import re
import subprocess
import unittest
from functools import cache
from pathlib import Path

from tests.docs.checkout import BUILD, CheckoutTest, needs_model
from tests.docs.pages import ROOT, Block, Page, every_page

PAGES = every_page()
BLOCKS = [block for page in PAGES for block in page.blocks()]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")


@cache
def help_of(*command: str) -> str:
    return subprocess.check_output([BUILD / "glyd", *command, "--help"], text=True)


class TextTest(unittest.TestCase):
    def test_links_lead_somewhere(self) -> None:
        links = [(page, link) for page in PAGES for link in page.relative_links()]
        self.assertTrue(links)
        for page, link in links:
            with self.subTest(page.name, link=link):
                target, anchor = page.follow(link)
                self.assertTrue(target.exists(), "it leads nowhere")
                self.assertTrue(target.is_relative_to(ROOT), "it leaves the project")
                if anchor and target.suffix == ".md":
                    self.assertIn(anchor, Page(target).anchors())

    def test_the_readme_leads_to_every_page(self) -> None:
        links = Page(ROOT / "README.md").relative_links()
        linked = {link.partition("#")[0] for link in links}
        manual = {page.name for page in PAGES if page.path.parent == ROOT / "docs"}
        self.assertEqual(manual - linked, set())

    def test_links_from_the_readme_reach_every_internal_page(self) -> None:
        pages = {page.path: page for page in PAGES}
        reached, waiting = set(), [ROOT / "README.md"]
        while waiting:
            path = waiting.pop()
            if path in pages and path not in reached:
                reached.add(path)
                page = pages[path]
                waiting += [page.follow(link)[0] for link in page.relative_links()]
        internal = {path for path in pages if path.parent == ROOT / "docs/internals"}
        self.assertTrue(internal)
        self.assertEqual(internal - reached, set())

    def test_the_flags_of_samples_exist_even_where_they_are_not_run(self) -> None:
        calls = [
            (block.place, *call)
            for block in BLOCKS
            for call in re.findall(r"build/glyd ([a-z]+)((?:\\\n|[^|\n])*)", block.text)
        ]
        self.assertTrue(calls)
        for place, command, arguments in calls:
            with self.subTest(place):
                known = set(FLAG.findall(help_of(command)))
                self.assertEqual(set(FLAG.findall(arguments)) - known, set())

    def test_every_flag_is_described(self) -> None:
        described = set(FLAG.findall(Page(ROOT / "docs/command-line.md").prose))
        commands = re.findall(r"^  ([a-z]+) ", help_of(), re.MULTILINE)
        self.assertIn("run", commands)
        for command in commands:
            with self.subTest(command):
                self.assertEqual(set(FLAG.findall(help_of(command))) - described, set())


@needs_model
class SampleTest(CheckoutTest):
    maxDiff = None

    def blocks(self, fence: str) -> list[Block]:
        found = [block for block in BLOCKS if block.fence == fence]
        self.assertTrue(found)
        return found

    def test_c_programs_answer(self) -> None:
        for block in self.blocks("c"):
            with self.subTest(block.place):
                self.assert_c_program_answers(block.text, self.new_checkout())

    def test_commands_succeed(self) -> None:
        for block in self.blocks("sh tested"):
            with self.subTest(block.place):
                self.succeeds(block.text, self.new_checkout())

    def test_transcripts_are_what_is_printed(self) -> None:
        for block in self.blocks("console tested"):
            with self.subTest(block.place):
                folder = self.new_checkout()
                self.add_published_configs(block.text, folder)
                self.assertTrue(block.commands())
                for command, shown in block.commands():
                    self.assert_prints(command, shown, folder)

    def assert_prints(self, command: str, shown: str, folder: Path) -> None:
        result = self.shell(command, folder)
        if "--device cuda" in command and "no CUDA back end" in result.stderr:
            self.skipTest("this build has no CUDA")
        printed = result.stderr if result.returncode else result.stdout
        by_machine = re.compile(r"(?<=  cpu, ).*|Estimated decode speed.*\n")
        self.assertEqual(by_machine.sub("", printed), by_machine.sub("", shown))


if __name__ == "__main__":
    unittest.main()

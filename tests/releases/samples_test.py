"""Each release's C examples, and the samples of its manual, as they were printed."""

import shlex
from pathlib import Path

from tests.docs.checkout import MODEL, needs_model
from tests.docs.pages import Block
from tests.releases.release import RELEASES, Release, ReleaseTest


class ExampleTest(ReleaseTest):
    def test_the_c_examples_run(self) -> None:
        for release in RELEASES:
            folder = self.checkout_of(release)
            examples = release.table("header")["examples"]
            sources = list(release.kept.glob("bindings/c/*.c"))
            old = {
                source.read_bytes()
                for other in release.earlier
                for source in other.kept.glob("bindings/c/*.c")
            }
            sources = [source for source in sources if source.read_bytes() not in old]
            self.assertCountEqual(examples, [source.stem for source in sources])
            for source in sources:
                with self.subTest(release.version, example=source.name):
                    example = examples[source.stem]
                    self.compile(source, folder)
                    line = shlex.join([f"./{source.stem}", *example["arguments"]])
                    self.assertRegex(self.succeeds(line, folder), example["prints"])


@needs_model
class ManualTest(ReleaseTest):
    def samples(self, fence: str) -> list[tuple[Release, Block]]:
        found = [(r, b) for r in RELEASES for b in r.new_samples() if b.fence == fence]
        self.assertTrue(found)
        return found

    def test_c_programs_answer(self) -> None:
        for release, block in self.samples("c"):
            with self.subTest(block.place):
                self.assert_c_program_answers(block.text, self.checkout_of(release))

    def test_commands_succeed(self) -> None:
        for release, block in self.samples("sh tested"):
            with self.subTest(block.place):
                self.succeeds(block.text, self.checkout_of(release))

    def test_transcripts_end_as_they_did(self) -> None:
        for release, block in self.samples("console tested"):
            with self.subTest(block.place):
                folder = self.checkout_of(release)
                self.add_published_configs(block.text, folder)
                for command, shown in block.commands():
                    self.assert_ends_alike(command, shown, folder)

    def assert_ends_alike(self, command: str, shown: str, folder: Path) -> None:
        """Wording and figures were no promise, but the exit status and the answer were."""
        result = self.shell(command, folder)
        if "--device cuda" in command and "no CUDA back end" in result.stderr:
            self.skipTest("this build has no CUDA")
        status = 1 if shown.startswith("glyd: ") else 0
        self.assertEqual(result.returncode, status, result.stderr)
        if "Paris" in shown:
            self.assertIn("Paris", result.stdout)

    def test_an_installed_library_is_found_by_pkg_config_and_by_cmake(self) -> None:
        for release in RELEASES:
            if not any(block.mark for block in release.new_samples()):
                continue
            marked = {block.mark: block.text for block in release.samples()}
            programs = [block for block in release.samples() if block.fence == "c"]
            folder = self.checkout_of(release)
            self.install(folder)
            project = folder / "project"
            project.mkdir()
            (project / "hello.c").write_text(programs[-1].text)
            (project / "CMakeLists.txt").write_text(marked["find_package"])
            (project / MODEL).parent.symlink_to((folder / MODEL).parent)
            for mark, program in (("pkg-config", "./hello"), ("cmake", "build/hello")):
                with self.subTest(release.version, route=mark):
                    script = f"prefix=$PWD/../prefix\n{marked[mark]}{program} {MODEL}"
                    self.assertIn("Paris", self.succeeds(script, project))

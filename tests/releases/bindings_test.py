"""Each release's C++, Rust, Go and C# programs, built on today's bindings."""

import re
import shlex

from tests.docs.checkout import needs_model
from tests.releases.release import HERE, RELEASES, ReleaseTest


@needs_model
class BindingsTest(ReleaseTest):
    def check(self, language: str) -> None:
        versions = [
            release.version
            for release in RELEASES
            if any(block.fence == language for block in release.samples())
        ]
        self.assertTrue(versions)
        folder = self.new_checkout()
        self.install(folder)
        line = shlex.join([str(HERE / "check-binding"), "prefix", language, *versions])
        result = self.shell(line, folder)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        if skipped := re.search("SKIPPED: (.*)", result.stderr):
            self.skipTest(skipped[1])

    def test_cpp(self) -> None:
        self.check("cpp")

    def test_rust(self) -> None:
        self.check("rust")

    def test_go(self) -> None:
        self.check("go")

    def test_csharp(self) -> None:
        self.check("csharp")

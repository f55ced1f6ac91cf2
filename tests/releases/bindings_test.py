"""Each release's Rust, Go and C# programs, built on today's bindings."""

import re
import shlex

from tests.docs.checkout import needs_model
from tests.releases.release import HERE, RELEASES, ReleaseTest


@needs_model
class BindingsTest(ReleaseTest):
    def check(self, language: str) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                folder = self.checkout_of(release)
                self.install(folder)
                script = shlex.quote(str(HERE / "check-binding"))
                line = f"{script} prefix {release.version} {language}"
                result = self.shell(line, folder)
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
                if skipped := re.search("SKIPPED: (.*)", result.stderr):
                    self.skipTest(skipped[1])

    def test_rust(self) -> None:
        self.check("rust")

    def test_go(self) -> None:
        self.check("go")

    def test_csharp(self) -> None:
        self.check("csharp")

"""Each release's header, against today's header and library."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.docs.pages import ROOT
from tests.releases.release import RELEASES, Release, ReleaseTest

OPTION = re.compile(r'key (\w+) options "(\w+)" (\w+)')


def declared(sources: Path) -> list[str]:
    command = [ROOT / "tests/abi/list.sh", sources / "include/glyd.h"]
    return subprocess.check_output(command, text=True).splitlines()


def added(release: Release) -> set[str]:
    earlier = (declared(other.kept) for other in release.earlier)
    return set(declared(release.kept)).difference(*earlier)


class HeaderTest(ReleaseTest):
    def test_signatures_constants_and_keys_are_as_they_were(self) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                gone = set(declared(release.kept)) - set(declared(ROOT))
                self.assertEqual(gone, set())

    def test_every_function_links_under_its_symbol_version(self) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                listed = "\n".join(declared(release.kept))
                names = re.findall(r"^function .* (glyd_\w+)\(", listed, re.MULTILINE)
                self.assertTrue(names)
                table = "".join(f"(void (*)(void)){name},\n" for name in names)
                folder = self.checkout_of(release)
                (folder / "all.c").write_text(
                    f"#include <glyd.h>\nvoid (*all[])(void) = {{{table}}};\n"
                    "int main(void) { return 0; }\n"
                )
                self.compile(folder / "all.c", folder)
                linked = self.succeeds("./all; nm -D all; readelf -d all", folder)
                header = release.table("header")
                self.assertIn(f"[{header['soname']}]", linked)
                wanted = {f"{name}@{header['symbol_version']}" for name in names}
                self.assertEqual(wanted - set(linked.split()), set())

    def test_every_option_takes_its_documented_values(self) -> None:
        for release in RELEASES:
            folder = self.with_probe(release)
            values = release.table("header")["options"]
            new = OPTION.findall("\n".join(added(release)))
            self.assertLessEqual({key for _, key, _ in new}, set(values))
            listed = OPTION.findall("\n".join(declared(release.kept)))
            options = {key: (sort, kind) for sort, key, kind in listed}
            for key in values:
                sort, kind = options[key]
                with self.subTest(release.version, option=key):
                    words = shlex.join([sort, kind, key, *map(str, values[key])])
                    self.succeeds(f"./probe option tiny {words}", folder)

    def test_every_fact_is_there_with_its_type(self) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                facts = {line for line in declared(release.kept) if ' facts "' in line}
                given = self.succeeds("./probe facts tiny", self.with_probe(release))
                absent = facts - set(given.splitlines())
                self.assertLessEqual(
                    absent & added(release),
                    set(release.table("header")["only_for_a_gpu"]),
                )
                self.assertTrue(facts)

    def test_mistakes_give_the_same_error_codes(self) -> None:
        for release in RELEASES:
            with self.subTest(release.version):
                self.succeeds("./probe codes tiny", self.with_probe(release))

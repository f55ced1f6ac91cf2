"""Each release's commands, flags, exit statuses and JSON fields, as its commands.toml has them."""

import json
from typing import Any

from tests.docs.checkout import BUILD
from tests.releases.release import RELEASES, ReleaseTest

TYPES = {"<int>": [int], "<number>": [int, float], "<text>": [str], "<bool>": [bool]}


class CommandsTest(ReleaseTest):
    def assert_fits(self, given: Any, wanted: Any, place: str) -> None:
        """An object may gain keys, and a list of one entry describes each of a list's entries."""
        if isinstance(wanted, dict):
            self.assertIsInstance(given, dict, place)
            for key, value in wanted.items():
                self.assertIn(key, given, place)
                self.assert_fits(given[key], value, f"{place}.{key}")
        elif isinstance(wanted, list) and len(wanted) == 1:
            self.assertTrue(isinstance(given, list) and given, f"{place} is {given}")
            for entry in given:
                self.assert_fits(entry, wanted[0], f"{place}[]")
        elif isinstance(wanted, str) and wanted in TYPES:
            self.assertIn(type(given), TYPES[wanted], place)
        else:
            self.assertEqual((type(given), given), (type(wanted), wanted), place)

    def test_commands_do_what_they_did(self) -> None:
        for release in RELEASES:
            for call in release.table("commands")["calls"]:
                with self.subTest(release.version, line=call["line"]):
                    if "needs" in call and not (BUILD / call["needs"]).exists():
                        self.skipTest(f"{call['needs']} was not built")
                    result = self.shell(call["line"], self.checkout_of(release))
                    status = call.get("status", 0)
                    self.assertEqual(result.returncode, status, result.stderr)
                    if "prints" in call:
                        self.assertRegex(result.stdout, call["prints"])
                    if "json" in call:
                        # Each result is one object on one line.
                        lines = result.stdout.removesuffix("\n").split("\n")
                        results = [json.loads(line) for line in lines]
                        self.assertEqual(len(results), call.get("results", 1))
                        self.assert_fits(results, [json.loads(call["json"])], "stdout")

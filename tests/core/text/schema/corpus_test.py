"""Tries the real-world schemas and the JSON Schema test suite in GLYD_TEST_DATA.

python -m tests.core.text.schema.corpus_test build/schema_probe
"""

import json
import os
import sys
import unittest
from pathlib import Path

from jsonschema import FormatChecker

from bench.schema.corpus import Case, probe, read_cases, spelled, valid_texts

DATA = os.environ.get("GLYD_TEST_DATA")
WALKS = 4
FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


def cases_of(name: str) -> list[Case]:
    return read_cases(Path(DATA, "schemas", name + ".jsonl"))


def can_be_judged(case: Case) -> bool:
    """Python's jsonschema knows neither OpenAPI's keyword nor Unicode properties in patterns."""
    return not any(part in json.dumps(case.schema) for part in ('"nullable"', "\\p{"))


@unittest.skipUnless(DATA, "GLYD_TEST_DATA is not set")
class CorpusTest(unittest.TestCase):
    program: Path

    def test_real_schemas_are_accepted_and_allow_their_valid_instances(self) -> None:
        cases = cases_of("real-world")
        results = probe(self.program, [(case, valid_texts(case)) for case in cases])
        accepted = {
            case.name: result["allowed"]
            for case, result in zip(cases, results)
            if "error" not in result
        }
        incomplete = [name for name, allowed in accepted.items() if not all(allowed)]
        self.assertGreaterEqual(len(accepted), 0.95 * len(cases))
        self.assertLessEqual(len(incomplete), 0.02 * len(accepted), incomplete)

    def test_no_mask_comes_near_the_limit_on_work(self) -> None:
        results = probe(
            self.program,
            [(case, valid_texts(case)) for case in cases_of("real-world")],
            tokenizer=Path(DATA, "tokenizers", "qwen3"),
        )
        most = max(result.get("mask_share", 0) for result in results)
        self.assertTrue(0 < most < 0.1, most)

    def test_no_invalid_instance_is_allowed(self) -> None:
        cases = cases_of("real-world") + cases_of("test-suite")
        results = probe(
            self.program, [(case, list(map(spelled, case.invalid))) for case in cases]
        )
        tried = [
            (case, value, allowed)
            for case, result in zip(cases, results)
            for value, allowed in zip(case.invalid, result.get("allowed", []))
        ]
        self.assertGreater(len(tried), 1000)
        allowed = [(case.name, value) for case, value, allowed in tried if allowed]
        self.assertEqual(allowed, [])

    def test_random_documents_that_are_allowed_are_valid(self) -> None:
        cases = list(
            filter(can_be_judged, cases_of("real-world") + cases_of("test-suite"))
        )
        results = probe(self.program, [(case, []) for case in cases], walks=WALKS)
        finished = 0
        for case, result in zip(cases, results):
            for text in result.get("walks", []):
                finished += 1
                with self.subTest(case.name, text=text):
                    case.validator(format_checker=FORMATS).validate(json.loads(text))
        self.assertGreater(finished, 2 * len(cases))


if __name__ == "__main__":
    CorpusTest.program = Path(sys.argv.pop(1)).resolve()
    unittest.main(verbosity=2)

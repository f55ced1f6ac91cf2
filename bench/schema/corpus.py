"""Reads a corpus of schemas, and tries it on Glyd through schema_probe.

A corpus has one {"name", "schema", "tests": [{"valid", "data"}]} on each line.
"""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for


@dataclass
class Case:
    name: str
    schema: Any
    valid: list[Any]
    invalid: list[Any]

    def validator(self, **options: Any) -> Any:
        return validator_for(self.schema, Draft202012Validator)(self.schema, **options)


def read_cases(file: Path) -> list[Case]:
    cases = []
    for line in file.read_bytes().splitlines():
        row = json.loads(line)
        valid = [test["data"] for test in row["tests"] if test["valid"]]
        invalid = [test["data"] for test in row["tests"] if not test["valid"]]
        cases.append(Case(row["name"], row["schema"], valid, invalid))
    return cases


def spelled(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class Orderer:
    """Puts a value's keys in the schema's order, and drops those that the schema does not ask for."""

    def __init__(self, case: Case) -> None:
        self.root = case.schema
        self.validator = case.validator()

    def holds(self, schema: Any, value: Any) -> bool:
        return bool(self.validator.evolve(schema=schema).is_valid(value))

    def target(self, reference: str) -> Any:
        schema = self.root
        for step in reference.partition("#")[2].split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            schema = schema[int(step) if isinstance(schema, list) else step]
        return schema

    def applying(self, schema: Any, value: Any) -> Iterator[dict[str, Any]]:
        """`schema` and those inside it that apply to the same value, in the order of their keys."""
        if not isinstance(schema, dict):
            return
        if "properties" not in schema:
            yield schema
        for keyword, inner in schema.items():
            if keyword == "properties":
                yield schema
            elif keyword == "$ref":
                yield from self.applying(self.target(inner), value)
            elif keyword == "allOf":
                for part in inner:
                    yield from self.applying(part, value)
        chosen = []
        for keyword in ("dependencies", "dependentSchemas"):
            if isinstance(value, dict):
                chosen += [
                    inner
                    for key, inner in schema.get(keyword, {}).items()
                    if key in value
                ]
        for keyword in ("anyOf", "oneOf"):
            chosen += [
                branch
                for branch in schema.get(keyword, [])
                if self.holds(branch, value)
            ][:1]
        if "if" in schema:
            is_met = self.holds(schema["if"], value)
            chosen += (
                [schema["if"], schema.get("then")] if is_met else [schema.get("else")]
            )
        for inner in chosen:
            yield from self.applying(inner, value)

    def ordered(self, value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, (dict, list)):
            return value
        parts = [part for schema in schemas for part in self.applying(schema, value)]
        if isinstance(value, list):
            return [
                self.ordered(item, [item_schema(part, i) for part in parts])
                for i, item in enumerate(value)
            ]
        listed = [key for part in parts for key in part.get("properties", {})]
        required = [
            key
            for part in parts
            if isinstance(part.get("required"), list)
            for key in part["required"]
        ]
        result = {}
        for key in dict.fromkeys([*listed, *value]):
            inner = [schema for part in parts for schema in key_schemas(part, key)]
            if key in value and (inner or key in required or not listed):
                result[key] = self.ordered(value[key], inner)
        return result


def item_schema(schema: dict[str, Any], index: int) -> Any:
    is_older = isinstance(schema.get("items"), list)
    prefix = schema.get("items" if is_older else "prefixItems", [])
    return (
        prefix[index]
        if index < len(prefix)
        else schema.get("additionalItems" if is_older else "items")
    )


def key_schemas(schema: dict[str, Any], key: str) -> list[Any]:
    found = [
        inner
        for pattern, inner in schema.get("patternProperties", {}).items()
        if re.search(pattern, key)
    ]
    if key in schema.get("properties", {}):
        return [schema["properties"][key], *found]
    return found or (
        [schema["additionalProperties"]] if "additionalProperties" in schema else []
    )


def valid_texts(case: Case) -> list[str]:
    """The valid instances as they would be written."""
    orderer = Orderer(case)
    return [spelled(orderer.ordered(value, [case.schema])) for value in case.valid]


def probe(
    program: Path,
    requests: Iterable[tuple[Case, list[str]]],
    walks: int = 0,
    tokenizer: Path | None = None,
) -> list[dict[str, Any]]:
    """schema_probe's answer for each case and its texts."""
    lines = [
        json.dumps({"schema": json.dumps(case.schema), "texts": texts, "walks": walks})
        for case, texts in requests
    ]
    command = [program, tokenizer] if tokenizer else [program]
    output = subprocess.run(
        command, input="\n".join(lines).encode(), stdout=subprocess.PIPE, check=True
    )
    return [json.loads(line) for line in output.stdout.splitlines()]

"""Records what transformers renders, for template_test to compare with.

    GLYD_TEST_DATA=... python tests/reference/record_templates.py

language.jsonl is rewritten in place: to add a case, add a line with its "template". Published
templates are other people's text, so published.jsonl holds only checksums of their output,
and the first text of the request that the output lacks, if there is one.
"""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from jinja2 import TemplateError
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

FOLDER = Path(__file__).resolve().parents[1] / "data" / "templates"
NOW = datetime(2024, 7, 6, 9, 5, 3)
TOKENIZER = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()))  # type: ignore[no-untyped-call, unused-ignore]


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def render(template: str, request: dict[str, Any]) -> str | None:
    """The prompt, or None where transformers raises."""
    variables = {"add_generation_prompt": True, **request}
    messages = variables.pop("messages")
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        try:
            return str(
                TOKENIZER.apply_chat_template(
                    messages, chat_template=template, tokenize=False, **variables
                )
            )
        except (
            TemplateError,
            ArithmeticError,
            LookupError,
            SyntaxError,
            TypeError,
            ValueError,
        ):
            return None


def fnv1a(text: str) -> int:
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = ((state ^ byte) * 0x100000001B3) % 2**64
    return state


def with_object_arguments(request: dict[str, Any]) -> dict[str, Any]:
    """transformers takes a call's arguments as an object, and not as OpenAI's string."""
    for message in request["messages"]:
        for call in message.get("tool_calls", []):
            if isinstance(arguments := call["function"]["arguments"], str):
                call["function"]["arguments"] = json.loads(arguments)
    return request


def lost_text(request: dict[str, Any], output: str) -> str | None:
    """A tool's description or a system message that the template left out."""
    texts = [tool["function"]["description"] for tool in request.get("tools", [])]
    texts += [m["content"] for m in request["messages"] if m["role"] == "system"]
    return next((text for text in texts if text not in output), None)


def write_lines(name: str, records: list[dict[str, Any]]) -> None:
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    (FOLDER / name).write_text("".join(lines), encoding="utf-8")


def record_language() -> None:
    request = read_json(FOLDER / "language_request.json")
    with (FOLDER / "language.jsonl").open(encoding="utf-8") as lines:
        templates = [json.loads(line)["template"] for line in lines]
    write_lines(
        "language.jsonl",
        [{"template": text, "output": render(text, request)} for text in templates],
    )


def record_published(data: Path) -> None:
    templates = {
        path: path.read_text(encoding="utf-8")
        for path in data.glob("templates/*.jinja")
    }
    for path in data.glob("tokenizers/*/tokenizer_config.json"):
        if text := read_json(path).get("chat_template"):
            templates[path] = text
    own = read_json(FOLDER / "conversations.json")
    requests = {
        name: {"bos_token": "<s>", "eos_token": "</s>", **own[name]} for name in own
    }
    for path in sorted(data.glob("templates/*.json")):
        requests[path.relative_to(data).as_posix()] = with_object_arguments(
            read_json(path)
        )

    records = []
    for path, template in sorted(templates.items()):
        for name, request in requests.items():
            output = render(template, request)
            records.append(
                {
                    "template": path.relative_to(data).as_posix(),
                    "request": name,
                    "fnv1a": None if output is None else fnv1a(output),
                }
            )
            if output is not None and (lost := lost_text(request, output)):
                records[-1]["lost"] = lost
    write_lines("published.jsonl", records)


if __name__ == "__main__":
    record_language()
    record_published(Path(os.environ["GLYD_TEST_DATA"]))
